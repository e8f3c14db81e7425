"""A damaged array is refused on loading, before compiled code can follow it."""

import pytest

from cascadekit import Cascade, save
from cascadekit_plugins.release import ReleaseCascade
from cascadekit_registry import active_registry
from tests.saving.helpers import built_in, cascade_around, release_table, table, unnoticed_damage

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

OWN_STAGES = [
    entry.name
    for entry in active_registry().entries("stage")
    if entry.distribution == "cascadekit"
    and str(entry.target).startswith("cascadekit")
    and entry.name in built_in("stage")
]


@pytest.mark.parametrize("name", OWN_STAGES)
def test_a_stage_checks_its_arrays(name, path):
    model, X, y = cascade_around(name)
    save(model.fit(X, y), path)
    assert unnoticed_damage(path, X, within="/stages/it/") == []


def test_the_intervals_and_the_summary_of_the_table_are_checked(path):
    X, y = table(rows=250)
    save(Cascade(cv=2).add("line", "mrm").fit(X, y), path)
    assert unnoticed_damage(path, X, within="/folds/") == []


def test_a_release_model_is_checked(path):
    X, y = release_table()
    save(ReleaseCascade(scale="fraction", cv=2).fit(X, y), path)
    assert unnoticed_damage(path, X, within="") == []
