"""Saving fits the folds for the intervals, unless it is told not to."""

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.linear_model import Ridge

from cascadekit import Cascade, PlanError, load, save
from cascadekit.cli.main import main
from tests.saving.helpers import table


def test_it_fits_nothing_and_the_file_says_why_it_has_none(tmp_path, monkeypatch):
    X, y = table()
    model = Cascade().add("line", Ridge()).fit(X, y)
    monkeypatch.setattr(Ridge, "fit", lambda *_: pytest.fail("It was fitted."))
    save(model, tmp_path / "first", intervals=False)
    save(load(tmp_path / "first"), tmp_path / "second")
    for name in ("first", "second"):
        loaded = load(tmp_path / name)
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
        with pytest.raises(PlanError, match=r"saved without intervals.*intervals=False"):
            loaded.predict_interval(X)


def test_a_file_with_its_rows_learns_them_on_request(tmp_path):
    X, y = table()
    model = Cascade().add("line", Ridge()).fit(X, y)
    save(model, tmp_path / "m", keep_data=True, intervals=False)
    np.testing.assert_allclose(load(tmp_path / "m").predict_interval(X), model.predict_interval(X))


def test_the_command_line_says_what_they_cost_and_can_skip_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = table()
    X.assign(y=y).to_csv("t.csv", index=False)
    (tmp_path / "spec.toml").write_text('stage = "ridge"')
    fit, predict = "fit t.csv --target y --spec spec.toml -o m", "predict m t.csv --interval"
    assert "--no-intervals skips this" in CliRunner().invoke(main, fit).stderr
    assert CliRunner().invoke(main, predict).exit_code == 0
    assert "intervals" not in CliRunner().invoke(main, f"{fit} --no-intervals").stderr
    assert "saved without intervals" in CliRunner().invoke(main, predict).stderr
