"""A study's file: what to compare, on which data, and under which noise."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from itertools import product
from math import inf
from typing import Any

from metricframe.evaluation.holdout import get_euclidean_settings
from metricframe.evaluation.noise import KINDS
from metricframe.files.atomic import PathLike
from metricframe.files.config import from_config, prefix_errors, read_toml
from metricframe.files.formats import LIBSVM
from metricframe.kernel import SettingError, check_choice, check_integer, check_number, unknown

EUCLIDEAN, SVM = "Euclidean", "linear SVM"
SCORES = {
    "classification": ("accuracy", "map", "purity", "stability"),
    "verification": ("eer", "auc"),
}


@dataclass(frozen=True)
class Protocol:
    """How every method is trained and tested."""

    task: str = "classification"
    scores: list[str] = field(default_factory=list)
    n_neighbors: int | str = "auto"
    test_size: float = 0.3
    train_per_class: int | None = None
    max_rows: int | None = None
    noise: str = "flips"
    noisy_test: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("task", self.task, *SCORES)
        check_choice("noise", self.noise, *KINDS)
        for score in self.scores:
            check_choice("score", score, *SCORES[self.task])
        check_number("test_size", self.test_size, 0.05, 0.95, "[]")
        check_integer("seed", self.seed, low=0)
        for name in "train_per_class", "max_rows":
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), low=2)
        if self.noisy_test and self.noise != "features":
            raise SettingError('noisy_test needs noise = "features".')
        if self.is_verification and (
            self.train_per_class or self.noise not in ("flips", "features")
        ):
            raise SettingError(
                'Verification takes no train_per_class, and its noise is "flips" or "features".'
            )

    @property
    def is_verification(self) -> bool:
        return self.task == "verification"

    @property
    def score_names(self) -> list[str]:
        """The scores, the first of which is tested and plotted."""
        return list(dict.fromkeys(self.scores or SCORES[self.task][:1]))

    def create_estimator(self, settings: Mapping[str, Any]) -> Any:
        """A method's estimator. It uses one thread, since the runs are parallelized."""
        own = {} if self.is_verification else {"n_neighbors": self.n_neighbors}
        kind = "pairs" if self.is_verification else "classifier"
        return from_config({**own, **settings, "estimator": kind, "n_jobs": 1})


@dataclass(frozen=True)
class Study:
    """The keys of the file, with those of the protocol gathered."""

    protocol: Protocol
    data: str = ""
    target: str | None = None
    id: str | None = None
    groups: str | None = None
    drop: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    spellings: str | None = None
    losses: list[Any] = field(default_factory=list)
    regularizers: list[Any] = field(default_factory=list)
    methods: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    svm: bool = False
    baseline: str = EUCLIDEAN
    levels: list[float] = field(default_factory=lambda: [0.0])
    repeats: int = 10

    def __post_init__(self) -> None:
        protocol = self.protocol
        if not self.data:
            raise SettingError('A study needs its table, as in data = "wine.csv".')
        if not self.target and not self.data.lower().endswith((".npz", *LIBSVM)):
            raise SettingError('A study needs the column of labels, as in target = "cultivar".')
        check_integer("repeats", self.repeats)
        if not self.levels:
            raise SettingError("levels is empty; for no noise, write [0].")
        for level in self.levels:
            check_number("each of levels", level, 0, inf if protocol.noise == "features" else 1)
        if self.svm and (protocol.is_verification or protocol.score_names[0] != "accuracy"):
            raise SettingError('svm needs "accuracy" as the first of the scores.')
        if self.groups and protocol.train_per_class:
            raise SettingError("train_per_class would split groups; use test_size with them.")
        for name, settings in self.methods.items():
            if name in (EUCLIDEAN, SVM):
                raise SettingError(f"The name {name!r} is taken; give that method another.")
            _check_type(f"methods.{name}", settings, dict)
        check_choice("baseline", self.baseline, *self.method_settings)

    @property
    def method_settings(self) -> dict[str, dict[str, Any]]:
        """Every method's settings, by name, in the order of the table."""
        supervision = "pairs" if self.protocol.is_verification else "labels"
        euclidean = self.settings | get_euclidean_settings(supervision)
        found = dict.fromkeys([EUCLIDEAN, SVM][: 1 + self.svm], euclidean)
        axes = {"loss": self.losses, "regularizer": self.regularizers}
        if axes := {key: values for key, values in axes.items() if values}:
            for parts in product(*axes.values()):
                name = " + ".join(map(_format_spec, parts))
                found[name] = self.settings | dict(zip(axes, parts, strict=True))
        elif not self.methods:
            found["learned"] = self.settings
        return found | {name: self.settings | own for name, own in self.methods.items()}


def read_study(path: PathLike) -> Study:
    """Read a study, and check each of its methods before any work."""
    given = read_toml(path)
    with prefix_errors(path):
        own, shared = ({f.name: f for f in fields(cls)} for cls in (Study, Protocol))
        del own["protocol"]
        for key, value in given.items():
            if key not in own | shared:
                if key in from_config({}).get_params() and key not in ("loss", "regularizer"):
                    raise SettingError(
                        f"{key} is a setting of the estimator: put it under [settings]."
                    )
                raise unknown("key", key, own | shared)
            _check_type(key, value, (own | shared)[key].type)
        protocol = Protocol(**{key: given[key] for key in given if key in shared})
        study = Study(protocol, **{key: given[key] for key in given if key in own})
    for name, settings in study.method_settings.items():
        location = "[settings]" if name == EUCLIDEAN else f"method {name!r}"
        with prefix_errors(f"{path}, {location}"):
            protocol.create_estimator(settings)
    return study


def _check_type(key: str, value: Any, annotation: Any) -> None:
    """Reject a value of the wrong type. Numbers are checked with their ranges."""
    forms = {list: "a list in [brackets]", dict: "a table", bool: "true or false", str: "a string"}
    expected = str if annotation == str | None else getattr(annotation, "__origin__", annotation)
    if expected in forms and not isinstance(value, expected):
        raise SettingError(f"{key} must be {forms[expected]}, not {value!r}.")
    for item in value if annotation == list[str] else ():
        _check_type(f"each of {key}", item, str)


def _format_spec(spec: Any) -> str:
    """A component as it appears in a method's name."""
    if isinstance(spec, list):
        return " + ".join(map(_format_spec, spec))
    if isinstance(spec, Mapping):
        options = ", ".join(f"{key}={value}" for key, value in spec.items() if key != "name")
        return f"{spec.get('name')}({options})".removesuffix("()")
    return str(spec)
