"""Finding components: one pluggy hook, implemented by every `metricframe` entry point."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pkgutil import resolve_name
from typing import Any

import pluggy

from metricframe.kernel.components import Loss, Regularizer, Selector, Solver
from metricframe.kernel.data import SUPERVISION
from metricframe.kernel.errors import PluginError, SettingError, unknown
from metricframe.kernel.features import FeatureMap

KINDS: dict[str, type] = {
    base.kind: base for base in (Loss, Regularizer, Solver, Selector, FeatureMap)
}
hookimpl = pluggy.HookimplMarker("metricframe")


@dataclass(frozen=True)
class Record:
    """Announces a component. `target` is "module:Class", imported on first use."""

    kind: str
    name: str
    target: str
    summary: str


class Hooks:
    """The hook that a plugin implements."""

    @pluggy.HookspecMarker("metricframe")
    def metricframe_components(self) -> Iterable[Record]:
        """The components that this plugin supplies."""
        return ()


class Registry:
    """The components that the given entry points announce."""

    def __init__(self, points: Iterable[EntryPoint]) -> None:
        self.records: dict[str, dict[str, Record]] = {kind: {} for kind in KINDS}
        self.failures: dict[str, str] = {}
        """What could not be loaded, and why."""
        # Our own distribution goes first, so that a clash of names never displaces a built-in.
        for point in sorted(points, key=lambda p: getattr(p.dist, "name", "") != "metricframe"):
            try:
                self._register(point)
            except (Exception, SystemExit) as error:
                self.failures[f"{point.name} ({point.value})"] = f"{type(error).__name__}: {error}"

    def _register(self, point: EntryPoint) -> None:
        # A manager for each plugin, so that one's failure leaves the others alone.
        manager = pluggy.PluginManager("metricframe")
        manager.add_hookspecs(Hooks)
        manager.register(point.load())
        manager.check_pending()
        results = manager.hook.metricframe_components()
        if not results:
            raise PluginError("it has no metricframe_components function marked with @hookimpl")
        for record in results[0]:
            if record.kind not in KINDS:
                raise unknown("kind", record.kind, KINDS)
            first = self.records[record.kind].setdefault(record.name, record)
            if first != record:
                self.failures[record.target] = f"the name {record.name!r} belongs to {first.target}"

    def load(self, kind: str, name: str) -> type:
        """The class registered under this name."""
        if not isinstance(name, str) or name not in self.records[kind]:
            broken = "".join(f" {who} failed to load: {why}." for who, why in self.failures.items())
            raise SettingError(f"{unknown(kind, name, self.records[kind])}{broken}")
        target = self.records[kind][name].target
        try:
            found = resolve_name(target)
            if not issubclass(found, KINDS[kind]):
                raise TypeError(f"it is not a {KINDS[kind].__name__}")
            if issubclass(found, Loss):
                _check_supervision(found.supervision)
        except (Exception, SystemExit) as error:
            raise PluginError(f"The {kind} {name!r} ({target}) failed to load: {error}") from error
        return found

    def classes(self, kind: str) -> dict[str, Any]:
        """Every class of this kind that loads, by name."""
        found = {}
        for name in self.records[kind]:
            with suppress(PluginError):
                found[name] = self.load(kind, name)
        return found

    def create(self, kind: str, spec: Any) -> Any:
        """A checked component from a name, `{"name": ..., option: ...}` or an instance."""
        if isinstance(spec, KINDS[kind]):
            component: Any = copy(spec)
            if isinstance(component, Loss):
                _check_supervision(component.supervision)
        elif isinstance(spec, str):
            component = self.load(kind, spec)()
        elif isinstance(spec, Mapping) and "name" in spec:
            options = dict(spec)
            component = self.load(kind, options.pop("name"))().set_params(**options)
        else:
            forms = f"a name, a table with a 'name', or a {KINDS[kind].__name__}"
            raise SettingError(f"{kind} must be {forms}, not {spec!r}.")
        component.validate()
        return component

    def name_of(self, component: Any) -> str:
        """The registered name of a component, or else that of its class."""
        cls = type(component)
        target = f"{cls.__module__}:{cls.__qualname__}"
        records = self.records[component.kind].values()
        return next((record.name for record in records if record.target == target), cls.__name__)


def _check_supervision(kinds: object) -> None:
    if not isinstance(kinds, tuple | list) or not kinds:
        raise SettingError(f"supervision must be a tuple such as ('pairs',), not {kinds!r}.")
    for kind in kinds:
        if kind not in SUPERVISION:
            raise unknown("supervision", kind, SUPERVISION)


@cache
def installed() -> Registry:
    """The registry of every installed plugin."""
    return Registry(entry_points(group="metricframe"))
