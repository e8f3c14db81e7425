"""Files of every released format still open. If one fails, mend its converter: never rewrite it."""

import json
import shutil
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cascadekit import fitted_cascade, load, optimize, potency, read_manifest
from cascadekit.saving.manifest import FORMAT
from tests.saving.helpers import pack, rewrite

FOLDER = Path(__file__).with_name("formats")
FILES = sorted(FOLDER.glob("*.cascade"))

pytestmark = pytest.mark.filterwarnings("ignore::cascadekit.VersionWarning")


def assert_as_written(model, path):
    expected = json.loads(path.with_suffix(".json").read_text())
    X = pd.DataFrame(expected["X"])
    X = X.assign(**{name: pd.to_datetime(X[name]) for name in expected.get("dates", ())})
    assert model.predict(X).ravel().tolist() == pytest.approx(
        np.ravel(expected["predicted"]).tolist()
    )
    pd.testing.assert_frame_equal(model.predict_stages(X), pd.DataFrame(expected["stages"]))
    if "interval" in expected:
        # This file holds no fold models, and those that are fitted for it draw other seeds.
        slack = np.ptp(expected["interval"]) / 10 if path.stem == "1-strangers" else 1e-6
        np.testing.assert_allclose(model.predict_interval(X), expected["interval"], atol=slack)


def test_every_format_has_its_files():
    assert {int(path.name.split("-")[0]) for path in FILES} >= set(range(1, FORMAT + 1))


@pytest.mark.parametrize("file", FILES, ids=lambda path: path.stem)
def test_a_file_gives_what_it_gave_when_it_was_written_also_if_saved_again(file, reopened):
    trusted = read_manifest(file)["needs_trust"]
    model = load(file, trusted=trusted)
    assert_as_written(model, file)
    for keep_data in (False, True):
        assert_as_written(reopened(model, keep_data, trusted=trusted), file)


@pytest.mark.parametrize("file", sorted(FOLDER.glob("1-*.cascade")), ids=lambda path: path.stem)
def test_a_model_of_format_1_keeps_its_table_and_can_be_fitted_again(file):
    model = load(file, trusted=read_manifest(file)["needs_trust"])
    data = fitted_cascade(model).folded_.data
    X = data.X.frame()
    assert len(fitted_cascade(model).fitted_folds().models) == 2
    assert set(potency(model, repeats=1).index) == set(X)
    assert len(model.fit(X, data.target.decode(data.y)).predict(X)) == len(X)


def test_a_plugins_helper_is_not_taken_for_an_old_class_of_the_same_name(path, monkeypatch):
    plugin = types.ModuleType("cascadekit_acme")
    plugin.Network = type("Network", (), {"__module__": plugin.__name__})
    monkeypatch.setitem(sys.modules, plugin.__name__, plugin)
    code = [{"kind": "imported", "name": "cascadekit_acme:Network", "plugin": ""}]
    manifest = {"format": 1, "libraries": {}, "plugins": {}, "code": code}
    pack(path, manifest, ["new", 0, [], {"size": 3}], b"")
    loaded = load(path, trusted=[plugin.Network])
    assert (type(loaded), loaded.size) == (plugin.Network, 3)


def test_the_units_that_the_command_line_kept_become_the_schemas(path):
    shutil.copy(FOLDER / "1-ccm.cascade", path)
    rewrite(path, lambda manifest, state: state[3].update(feature_units_={"a": "mg"}))
    assert load(path).schema_["unit"]["a"] == "mg"


def test_an_old_model_whose_stage_reads_dates_itself_can_be_optimised():
    best = optimize(load(FOLDER / "1-dated.cascade"), "max")  # Its target rises with the date.
    assert pd.Timestamp(best["made"][0], unit="s") == pd.Timestamp("2024-01-24")
