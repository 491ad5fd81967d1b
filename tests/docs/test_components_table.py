"""The table of what combines. Run this file to write it again."""

import re
from pathlib import Path

from metricframe.kernel import accepting, installed, probe
from metricframe_plugins import PAIR_LOSSES, REGULARIZERS, ROW_LOSSES, SOLVERS, TUPLE_LOSSES

PAGE = Path(__file__).parents[2] / "docs/guide/components.md"
TABLE = re.compile(r"(<!-- table: [^\n]*\n).*?(<!-- end of table -->)", re.DOTALL)


def row(label, spec):
    loss, cells = installed().create("loss", spec), []
    for name in REGULARIZERS:
        solvers = accepting(probe(loss, [installed().create("regularizer", name)]))
        cells.append("".join(solver[0].upper() for solver in solvers if solver in SOLVERS))
    return [label, *cells]


def current_page():
    rows = [["Loss", *REGULARIZERS], ["---"] * (1 + len(REGULARIZERS))]
    for name in ROW_LOSSES | PAIR_LOSSES | TUPLE_LOSSES:
        rows.append(row(name, name))
        pushes = ("huber", "tukey", "trimmed") if name == "lmnn" else ()
        rows += [row(f"lmnn, {push}", {"name": name, "push": push}) for push in pushes]
        if name == "mmc":
            rows.append(row("mmc, diagonal", {"name": name, "diagonal": True}))
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
    return TABLE.sub(rf"\1\n{table}\n\2", PAGE.read_text("utf-8"))


def test_the_table_is_what_the_solvers_say():
    assert TABLE.search(PAGE.read_text("utf-8"))
    assert PAGE.read_text("utf-8") == current_page()


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
