"""Plugins as a third party would install them: a module and an entry point."""

import sys
from pathlib import Path

import numpy as np
import pytest

import astro_morphnet as morphnet
from astro_morphnet.plugin import hooks, registry

GOOD = """
import numpy as np
from astropy.table import Table
from astro_morphnet.plugin import Features, hookimpl

class Slope:
    def fit(self, x, y, *, weights, seed, progress):
        self.line = np.polyfit(x[:, 0], y, 1)
    def predict(self, x):
        return np.polyval(self.line, np.nan_to_num(x[:, 0]))
    def get_state(self):
        return {"line": self.line}
    @classmethod
    def from_state(cls, state):
        self = cls()
        self.line = state["line"]
        return self

class Compact:
    features, automatic, options = {"compact": "R90 / R50"}, False, ()
    def extract(self, columns):
        r90, r50 = (columns.numbers(columns.find(f"petror{n}_r")) for n in (90, 50))
        return Features({"compact": r90 / r50}, np.zeros(len(columns), np.int32))

@hookimpl
def morphnet_backends():
    return {"slope": Slope}
@hookimpl
def morphnet_extractors():
    return {"compact": Compact()}
@hookimpl
def morphnet_fetchers():
    return {"echo": lambda targets, times=1: Table({"name": targets * times})}
@hookimpl
def morphnet_reports():
    return {"count": lambda result, output, overwrite: print(len(result))}
"""
HOOK = "from astro_morphnet.plugin import hookimpl\n@hookimpl\ndef morphnet_backends():\n    "


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        (info := tmp_path / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}-package\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[astro_morphnet]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        sys.modules.pop(name, None)
        registry.entries.cache_clear()

    yield install
    registry.entries.cache_clear()


def test_all_four_hooks(install, galaxies, tmp_path, capsys, monkeypatch):
    install("good", GOOD)
    listed = morphnet.plugins()
    assert set(listed[listed["package"] == "good-package"]["kind"]) == set(registry.KINDS)
    assert list(morphnet.fetch("echo", ["M31"], times=2)["name"]) == ["M31", "M31"]
    morphnet.train(galaxies, "T_simulated", features="compact", backend="slope").save(
        tmp_path / "m.npz"
    )
    typed = morphnet.classify(galaxies, tmp_path / "m.npz")
    assert np.corrcoef(typed["t_type"], galaxies["T_simulated"])[0, 1] > 0.8
    morphnet.report(typed, "count")
    assert capsys.readouterr().out == "600\n"

    monkeypatch.undo()
    registry.entries.cache_clear()
    with pytest.raises(morphnet.PluginError, match="Install good-package"):
        morphnet.load_model(tmp_path / "m.npz")


@pytest.mark.parametrize("source", ["import absent_module", HOOK + "1 / 0", HOOK + "return 3"])
def test_a_broken_plugin_is_named_and_the_rest_work(install, source):
    install("good", GOOD)
    install("broken", source)
    with pytest.warns(morphnet.MorphnetWarning, match="broken-package"):
        assert {"slope", "mlp"} <= set(morphnet.plugins()["name"])


def test_a_built_in_wins_a_clash(install):
    install("rival", HOOK + "return {'mlp': object}")
    with pytest.warns(morphnet.MorphnetWarning, match="rival-package"):
        assert registry.find("backend", "mlp").package == "astro-morphnet"


def test_a_lazy_plugin_fails_only_when_used(install, galaxies):
    install("lazy", HOOK + "return {'late': 'absent_module:Late'}")
    assert "late" in morphnet.plugins()["name"]
    with pytest.raises(morphnet.PluginError, match="lazy-package"):
        morphnet.train(galaxies, "T_simulated", backend="late")


@pytest.mark.parametrize("hook", [name for name in vars(hooks) if name.startswith("morphnet_")])
def test_every_hook_is_documented_and_tested(hook):
    assert hook in (Path(__file__).parents[1] / "docs" / "plugins.md").read_text()
    assert hook in GOOD
