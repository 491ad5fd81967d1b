import subprocess
import sys
from importlib.metadata import EntryPoint, entry_points

import pytest

from metricframe.kernel import PluginError, SettingError, installed
from metricframe.kernel.registry import Registry

HOOK = "from metricframe.kernel import Record, hookimpl\n@hookimpl\ndef {}():\n    return [{}]\n"
GHOST = HOOK.format("metricframe_components", "Record('loss', '{}', 'nowhere:Ghost', '')")


@pytest.fixture
def with_plugin(tmp_path, monkeypatch):
    """The registry of the built-ins and, ahead of them, a plugin with this source."""

    def build(source):
        module = f"plugin_{tmp_path.name}"
        (tmp_path / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        ours = entry_points(group="metricframe", name="builtin")
        return Registry([EntryPoint("builtin", module, "metricframe"), *ours])

    return build


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit('bye')", "bye"),
        ("x = 1", "no metricframe_components"),
        (HOOK.format("metricframe_component", ""), "unknown hook"),
        (HOOK.format("metricframe_components", "Record('los', 'a', 'b:C', '')"), "'loss'"),
        (GHOST.format("lmnn"), "belongs to metricframe_plugins"),
    ],
)
def test_a_broken_plugin_is_reported_and_leaves_the_others_alone(with_plugin, source, reason):
    registry = with_plugin(source)
    assert type(registry.create("loss", "lmnn")).__name__ == "LMNN"
    assert reason in "".join(registry.failures.values())
    with pytest.raises(SettingError, match="failed to load"):
        registry.create("loss", "theirs")


def test_a_class_that_cannot_be_imported_fails_only_when_used(with_plugin):
    registry = with_plugin(GHOST.format("ghost"))
    assert "ghost" in registry.records["loss"]
    assert "ghost" not in registry.classes("loss")
    with pytest.raises(PluginError, match="nowhere"):
        registry.create("loss", "ghost")


def test_discovery_imports_no_component():
    code = (
        "import sys; from metricframe.kernel import installed; installed();"
        "print([m for m in sys.modules if m.startswith(('metricframe_plugins.', 'numba'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_three_forms_give_equal_components_and_an_instance_is_copied():
    made = installed().create("loss", {"name": "lmnn", "mu": 0.5})
    assert made == installed().create("loss", "lmnn") == installed().create("loss", made)
    assert installed().create("loss", made) is not made
