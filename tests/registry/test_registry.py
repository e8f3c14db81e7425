import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from cascadekit import Cascade
from cascadekit.testing import isolated_registry  # noqa: F401
from cascadekit_registry import Registry, RegistryError, active_registry, hookimpl, use_registry
from cascadekit_registry.hooks import KINDS
from tests.registry.plugins import HOOKS, install, plugin_of

GOOD = HOOKS.format(name="good", target="sklearn.dummy:DummyRegressor")


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.delenv("CASCADEKIT_PLUGINS", raising=False)
    modules = []

    def add(*arguments):
        modules.append(install(tmp_path, *arguments))
        monkeypatch.syspath_prepend(tmp_path)

    yield add
    for module in modules:
        sys.modules.pop(module, None)


def test_built_ins_and_strangers_arrive_through_one_entry_point(installed):
    installed("acme-good", GOOD, "2.5")
    registry = Registry().discover()
    assert registry.problems == []
    assert registry.entry("stage", "good")[3:] == ("acme-good", "2.5")
    assert registry.entry("stage", "knn").distribution == "cascadekit"
    with use_registry(registry):
        assert Cascade().add("it", "good").fit([[0], [1]], [1, 3]).predict([[5]]) == [2]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import nowhere_to_be_found", "cannot import acme_bad: ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        (GOOD.replace("register_stages", "register_stage"), "unknown hook 'register_stage'"),
        (GOOD.replace("(register)", "(registry)"), "registry"),
        (GOOD + "    1 / 0", "ZeroDivisionError"),
        (GOOD + "    register(3, int)", "the name of a stage must be text, not 3"),
        (GOOD + "CASCADEKIT_CONTRACT = 2", "acme-bad is written for plugin contract 2, and this"),
    ],
)
def test_a_faulty_plugin_is_reported_adds_nothing_and_stops_no_other(source, words, installed):
    installed("acme-bad", source, "0.3")
    installed("acme-good", GOOD)
    registry = Registry().discover()
    ((distribution, version, message),) = registry.problems
    assert (distribution, version) == ("acme-bad", "0.3")
    assert words in message
    assert registry.entry("stage", "good").distribution == "acme-good"


def test_a_taken_name_stays_with_the_built_in_and_the_rest_of_the_plugin_loads(installed):
    installed("aaa-first", GOOD + "    register('knn', 'os:getcwd')")
    registry = Registry().discover()
    assert registry.problems == [("aaa-first", "1.0", "stage 'knn' is already taken by cascadekit")]
    assert registry.load("stage", "knn").__name__ == "KNN"
    assert registry.load("stage", "good").__name__ == "DummyRegressor"


@pytest.mark.parametrize(
    ("listed", "loaded"),
    [("", set()), ("acme_one", {"Acme.One"}), (" ACME-one , acme-two", {"Acme.One", "acme-two"})],
)
def test_the_environment_limits_which_plugins_are_imported(listed, loaded, installed, monkeypatch):
    installed("Acme.One", GOOD)
    installed("acme-two", GOOD.replace("good", "two"))
    monkeypatch.setenv("CASCADEKIT_PLUGINS", listed)
    assert {e.distribution for e in Registry().discover().entries()} == {"cascadekit", *loaded}
    assert ("acme_two" in sys.modules) == ("acme-two" in loaded)


@pytest.mark.parametrize(("hook", "kind"), KINDS.items())
def test_each_hook_fills_its_own_kind(hook, kind):
    registry = Registry()
    implementation = hookimpl(lambda register: register("thing", int))
    registry.add_plugin(SimpleNamespace(**{hook: implementation}), "acme", "1")
    assert registry.entries() == registry.entries(kind) == [(kind, "thing", int, "acme", "1")]
    assert registry.load(kind, "thing") is int


def test_an_unknown_name_gets_near_matches_and_the_faults_that_may_explain_it():
    registry = Registry()
    registry.add_plugin(plugin_of(forest=int))
    with pytest.raises(RegistryError, match=r"Unknown stage 'Forrest'\. Did you mean 'forest'\?"):
        registry.load("stage", "Forrest")
    registry.add_plugin(SimpleNamespace(CASCADEKIT_CONTRACT=0), "acme")
    with pytest.raises(RegistryError, match=r"lists the known names\. Plugin acme has a fault"):
        registry.load("stage", "zzz")


def test_a_target_that_cannot_be_imported_fails_on_use_and_names_its_plugin():
    registry = Registry()
    registry.add_plugin(plugin_of(lost="nowhere_to_be_found:Lost"), "acme")
    assert registry.problems == []
    with pytest.raises(RegistryError, match="stage 'lost' of acme cannot be imported"):
        registry.load("stage", "lost")


def test_an_override_reaches_other_threads_and_ends_even_on_an_error():
    before, seen = active_registry(), []

    def inside():
        with use_registry(Registry()) as registry, ThreadPoolExecutor(1) as pool:
            seen.append(pool.submit(active_registry).result() is registry)
            raise KeyError

    with pytest.raises(KeyError):
        inside()
    assert seen == [True]
    assert active_registry() is before


def test_the_fixture_has_the_built_ins_and_no_installed_plugin(installed, request):
    installed("acme-good", GOOD)
    before = active_registry()
    registry = request.getfixturevalue("isolated_registry")
    registry.add_plugin(plugin_of(mine=int))
    assert active_registry() is registry is not before
    assert {entry.distribution for entry in registry.entries()} == {"cascadekit", "local"}
    assert "CASCADEKIT_PLUGINS" not in os.environ


def test_discovery_imports_neither_the_core_nor_numpy():
    code = (
        "import sys, cascadekit_registry as r; assert r.active_registry().entries();"
        "print(sorted({'numpy', 'cascadekit.cascade'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
