"""Generate synthetic customer records for the record linkage guide. No row is a real person.

python docs/examples/make_customers.py docs/examples
"""

import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

ONSETS = [
    "b",
    "br",
    "d",
    "f",
    "g",
    "h",
    "j",
    "k",
    "l",
    "m",
    "n",
    "p",
    "r",
    "s",
    "st",
    "t",
    "v",
    "w",
]
SYLLABLES = [onset + rhyme for onset in ONSETS for rhyme in ("a", "an", "e", "el", "i", "o", "ur")]
STREET_TYPES = {"Street": "St", "Road": "Rd", "Avenue": "Ave", "Lane": "Ln"}
PROVIDERS = ["example.com", "example.org", "example.net"]


def draw_words(generator, vocabulary_size, count):
    """Draw from a vocabulary of invented words, some of which are far more common than others."""
    lengths = generator.integers(2, 4, vocabulary_size)
    words = ["".join(generator.choice(SYLLABLES, length)).title() for length in lengths]
    frequencies = 1 / (np.arange(vocabulary_size) + 5)
    return generator.choice(words, count, p=frequencies / frequencies.sum()).tolist()


def make_people(generator, count):
    """Return distinct people. One in four shares a surname and an address with another."""
    sizes = 300, 500 + count // 5, 200 + count // 50, 30 + count // 500
    words = [draw_words(generator, size, count) for size in sizes]
    people = []
    for given_name, surname, street, city in zip(*words, strict=True):
        street_type = list(STREET_TYPES)[generator.integers(4)]
        address = f"{generator.integers(1, 200)} {street} {street_type}"
        if people and generator.random() < 0.25:
            relative = people[-1]
            surname, address, city = (
                relative["name"].split()[1],
                relative["street"],
                relative["city"],
            )
        mailbox = f"{given_name[0]}.{surname}{generator.integers(100)}".lower()
        people.append(
            {
                "name": f"{given_name} {surname}",
                "street": address,
                "city": city,
                "born": date(1945, 1, 1) + timedelta(int(generator.integers(22_000))),
                "email": f"{mailbox}@{PROVIDERS[generator.integers(3)]}",
            }
        )
    return people


def add_typo(generator, text):
    """Delete one character, or swap it with the next."""
    index = generator.integers(len(text) - 1)
    swapped = text[index] if generator.random() < 0.5 else ""
    return text[:index] + text[index + 1] + swapped + text[index + 2 :]


def make_record(generator, person):
    """Return a person as one system recorded them: with typos, abbreviations and missing values."""
    record, draws = dict(person), iter(generator.random(16))
    given_name, surname = person["name"].split()
    if next(draws) < 0.2:
        record["name"] = f"{given_name[0]}. {surname}"
    elif next(draws) < 0.2:
        record["name"] = f"{surname.upper()}, {given_name}"
    if next(draws) < 0.4:
        start, _, street_type = person["street"].rpartition(" ")
        record["street"] = f"{start} {STREET_TYPES[street_type]}"
    if next(draws) < 0.07:  # The person has moved.
        record["street"] = f"{generator.integers(1, 200)} {draw_words(generator, 1, 1)[0]} Road"
    if next(draws) < 0.05:
        record["born"] += timedelta(int(generator.choice([-365, -10, 1, 31])))
    for name in "name", "street", "city", "email":
        if next(draws) < 0.15:
            record[name] = add_typo(generator, record[name])
    for name, rate in ("street", 0.05), ("born", 0.25), ("email", 0.35):
        if next(draws) < rate:
            record[name] = None
    return record


def make_table(generator, people, entities):
    """Return one record for each index into `people`."""
    records = [make_record(generator, people[entity]) for entity in entities]
    return pl.DataFrame(records, infer_schema_length=None)


def make_tables(row_count, seed=0):
    """Return two tables that share two thirds of their people, and each row's person."""
    generator = np.random.default_rng(seed)
    people = make_people(generator, row_count + row_count // 3)
    order = generator.permutation(len(people))
    entities = [generator.permutation(each) for each in (order[:row_count], order[-row_count:])]
    return [make_table(generator, people, each) for each in entities], entities


def write_example(output_directory):
    """Write both tables, and pairs labeled from the generator's own record of each person."""
    (left, right), (left_entities, right_entities) = make_tables(450)
    left = left.select(pl.format("C{}", 1000 + pl.row_index()).alias("id"), pl.all())
    right = right.select(pl.format("B{}", 5000 + pl.row_index()).alias("id"), pl.all())
    left.write_csv(output_directory / "crm.csv")
    right.write_csv(output_directory / "billing.csv")
    # The 120 first customers, each with its own billing record and with that of the next person.
    offsets = right_entities - left_entities[:120, None]
    rows, others = np.nonzero((offsets == 0) | (offsets == 1))
    labels = np.where(offsets[rows, others] == 0, "yes", "no")
    pairs = {"crm": left["id"].gather(rows), "billing": right["id"].gather(others), "match": labels}
    pl.DataFrame(pairs).write_csv(output_directory / "customer-pairs.csv")


if __name__ == "__main__":
    write_example(Path(sys.argv[1]))
