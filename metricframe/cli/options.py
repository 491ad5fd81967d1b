"""The arguments and options that several commands share."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from metricframe.cli.console import print_notes, show_activity

if TYPE_CHECKING:
    from metricframe.files.dataset import Dataset
    from metricframe.files.relations import Relations
    from metricframe.files.tables import Reading
    from metricframe.model.fitted import FittedModel

Command = Callable[..., Any]


@dataclass(frozen=True)
class Source:
    """The data files of a command, and how to read them."""

    data: str
    right: str | None = None
    right_id: str | None = None
    targets: tuple[str, ...] = ()
    tag_separator: str | None = None
    id: str | None = None
    drop: tuple[str, ...] = ()
    regress: bool | None = None
    groups: str | None = None
    time: str | None = None
    weights: str | None = None
    categorical: tuple[str, ...] = ()
    spellings: str | None = None
    verified: tuple[str, ...] = ()
    pairs: tuple[str, ...] = ()
    tuples: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    separator: str | None = None
    header: bool | None = None
    dates: str | None = None

    @property
    def target(self) -> str | None:
        """The target, where there can be only one."""
        if len(self.targets) > 1:
            raise click.UsageError("Pairs have one --target column.")
        return self.targets[0] if self.targets else None

    @property
    def files(self) -> list[str | None]:
        """Every file that may be read."""
        roles = (name for name in (*self.targets, self.id, self.groups, self.weights) if name)
        arrays = (name for name in roles if name.lower().endswith(".npy"))
        return [self.data, self.right, *self.pairs, self.tuples, *self.verified, *arrays]

    @property
    def reading(self) -> Reading:
        from metricframe.files.tables import Reading

        marks = {"point": ".", "comma": ",", None: None}
        return Reading(
            sheet=self.sheet,
            encoding=self.encoding,
            decimal=marks[self.decimal],
            separator=self.separator and _separator(self.separator),
            header=self.header,
            day_first=None if self.dates is None else self.dates == "dmy",
        )

    @show_activity("Reading")
    def read_for(self, model: FittedModel) -> Dataset:
        """The rows, as a fitted model takes them."""
        from metricframe.files.dataset import read_for

        data = read_for(model, self.data, self.id, self.drop, self.reading)
        print_notes(data.notices)
        return data

    def read_relations(self, data: Dataset, labelled: bool) -> Relations | None:
        """The pairs or tuples among these rows, if a file of them was given."""
        from metricframe.files.relations import concatenate_pairs, read_pairs, read_tuples

        if self.pairs:
            target = self.target or data.description.get("target")
            options = self.weights, self.reading, labelled
            first, *others = self.pairs
            # --target names a column of the first file. A review file has its own label column.
            parts = [read_pairs(first, data, target, *options)]
            found = concatenate_pairs(parts + [read_pairs(p, data, None, *options) for p in others])
        elif self.tuples:
            found = read_tuples(self.tuples, data, self.weights, self.reading)
        else:
            return None
        print_notes(found.notices)
        return found


def _separator(given: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise click.UsageError(
            f"--separator takes one ASCII character, tab or space, not {given!r}."
        )
    return separator


def _option(*names: str, help: str, metavar: str = "COL", **more: Any) -> Callable[..., Any]:
    return click.option(*names, help=help, metavar=metavar, **more)


def _choice(name: str, *choices: str, help: str) -> Callable[..., Any]:
    return click.option(name, type=click.Choice(choices), help=help)


target = _option(
    "--target",
    "targets",
    multiple=True,
    help="The column of labels or regression targets, or a .npy file. Several: a,b or repeated.",
)
weights = _option("--weights", help="The sample weight of each row, pair or tuple.")
LABELS = [
    target,
    _option("--tag-separator", metavar="CHAR", help="Split the target into tags at this string."),
    click.option(
        "--regress/--classify",
        default=None,
        help="Whether the target is a quantity or a class. [default: by its values]",
    ),
    weights,
    _option("--groups", help="Rows that share this value are validated together."),
    _option("--time", metavar="COL", help="The time column: validate on later periods."),
    _option("--categorical", multiple=True, help="Encode this column's values as categories."),
    _choice("--spellings", "merge", "keep", help="Whether to merge frequent 'a' and 'A'."),
]
VERIFIED = [
    _option(
        "--verified",
        metavar="FILE",
        multiple=True,
        help="A file from `audit --review` with verified_label filled in. Repeat for several.",
    )
]
RELATIONS = [
    _option(
        "--pairs",
        metavar="FILE",
        multiple=True,
        help="A table of pairs of rows, named by --id. Repeat for several.",
    ),
    _option(
        "--tuples",
        "--triplets",
        "--quadruplets",
        metavar="FILE",
        help="A table of triplets or quadruplets of rows, named by --id.",
    ),
]
SECOND_TABLE = [
    click.argument("right", required=False),
    _option("--right-id", help="The id column of RIGHT, if it is not that of --id."),
]
COLUMNS = [
    _option("--id", help="The column of row ids: in every output, never a feature."),
    _option("--drop", multiple=True, help="Exclude these columns: a,b or one at a time."),
]
READING = [
    _option("--sheet", metavar="NAME", help="The sheet of a workbook. [default: the largest]"),
    _option("--encoding", metavar="NAME", help="For text not in Unicode or Windows-1252."),
    _choice("--decimal", "point", "comma", help="The decimal mark, if a file is ambiguous."),
    _choice("--dates", "dmy", "mdy", help="The order in 01/02/2026, if a file is ambiguous."),
    _option("--separator", metavar="CHAR", help="Field delimiter: one character, tab or space."),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row holds names. If not, the columns are called 1, 2, ...",
    ),
]

model_file = click.argument("model_file", metavar="MODEL.npz")
config = _option("--config", metavar="RUN.toml", help="The estimator's settings.")
features = _option(
    "--features", metavar="NAME", help="The feature map: auto, or one that `plugins` lists."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
scheduler = _option("--scheduler", metavar="ADDRESS", help="Run the fits on this Dask cluster.")
table_out = _option(
    "--out",
    metavar="FILE",
    help="A .csv, .tsv, .xlsx, .parquet or .json file. [default: standard output]",
)


def source(*groups: list[Callable[..., Any]]) -> Callable[[Command], Command]:
    """Give a command DATA and these groups of options, gathered into its parameter `source`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(**given: Any) -> Any:
            own = {
                field.name: given.pop(field.name) for field in fields(Source) if field.name in given
            }
            if own.get("pairs") and own.get("tuples"):
                raise click.UsageError("Give --pairs or --tuples, not both.")
            return command(source=Source(**own), **given)

        chosen = [
            click.argument("data"),
            *(o for group in (*groups, COLUMNS, READING) for o in group),
        ]
        for option in reversed(chosen):
            option(gather)
        return gather

    return decorate
