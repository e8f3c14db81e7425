"""A column of vectors is its numbers."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from pyarrow import parquet
from sklearn.linear_model import LinearRegression

from cascadekit import Cascade, DataError, evaluate, load, read_table, save
from cascadekit.cli.main import main

RNG = np.random.default_rng(0)
NUMBERS, DOSE = RNG.normal(size=(40, 3)), RNG.uniform(size=40)
Y = NUMBERS @ [1, -2, 3] + DOSE + RNG.normal(0, 0.1, 40)
FLAT = np.column_stack([NUMBERS, DOSE])
EXPECTED = LinearRegression().fit(FLAT, Y).predict(FLAT)


def arrow(kind=None):
    return pa.table({"emb": pa.array(NUMBERS.tolist(), kind), "dose": DOSE})


def polars(fixed):
    pl = pytest.importorskip("polars")
    return pl.DataFrame({"emb": NUMBERS if fixed else NUMBERS.tolist(), "dose": DOSE})


FORMS = {
    "lists": lambda: pd.DataFrame({"emb": NUMBERS.tolist(), "dose": DOSE}),
    "arrays": lambda: pd.DataFrame({"emb": list(NUMBERS), "dose": DOSE}),
    "dict": lambda: {"emb": list(NUMBERS), "dose": DOSE},
    "arrow": arrow,
    "arrow, fixed": lambda: arrow(pa.list_(pa.float64(), 3)),
    "arrow in pandas": lambda: arrow().to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda: polars(fixed=False),
    "polars, fixed": lambda: polars(fixed=True),
}


def line(**options):
    return Cascade().add("line", LinearRegression(), **options)


def changed(row, cell):
    cells = NUMBERS.tolist()
    cells[row] = cell
    return pd.DataFrame({"emb": cells, "dose": DOSE})


@pytest.mark.parametrize("form", FORMS)
def test_each_form_equals_a_matrix_of_the_numbers(form, tmp_path):
    save(line().fit(FORMS[form](), Y), tmp_path / "m")
    model = load(tmp_path / "m")
    np.testing.assert_allclose(model.predict(FORMS[form]()), EXPECTED)
    np.testing.assert_allclose(model.predict(FORMS["lists"]()[5:6]), EXPECTED[5:6])
    assert list(model.schema_.index) == ["emb[0]", "emb[1]", "emb[2]", "dose"]


def test_its_name_chooses_all_of_its_numbers():
    X = FORMS["lists"]()
    expected = LinearRegression().fit(NUMBERS, Y).predict(NUMBERS)
    for model in (line(columns="emb"), Cascade().add("inner", line(columns="emb"))):
        np.testing.assert_allclose(model.fit(X, Y).predict(X[["emb"]]), expected)
    with pytest.raises(DataError, match="lacks 'emb', which"):
        model.predict(X[["dose"]])
    with pytest.raises(DataError, match=r"'emb' holds vectors.*Give `columns` by name"):
        line(columns=[0, 1]).fit(X, Y)


def test_a_study_scores_it_as_it_does_the_matrix():
    models = {"cascade": line(), "learner": "mrm"}
    of_vectors, of_matrix = (evaluate(models, X, Y).table for X in (FORMS["lists"](), FLAT))
    np.testing.assert_allclose(of_vectors["rmse"], of_matrix["rmse"])


def test_a_missing_vector_is_a_row_of_gaps():
    model = line().fit(changed(0, None), Y)
    assert np.isnan(model.table(changed(4, np.nan)).values[4, :3]).all()
    assert np.isnan(model.table(changed(0, None)[:1]).values[0, :3]).all()


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1.0, 2.0], "'emb' holds a vector of length 2 in row 7, and .* length 3"),
        (["a", "b", "c"], "row 7 is no flat list of numbers"),
        ([[1.0], [2.0], [3.0]], "row 7 is no flat list of numbers"),
        (1.5, "row 7 is no flat list of numbers"),
        ([1.0, np.inf, 0.0], r"'emb\[1\]' holds an infinite value in row 7"),
    ],
)
def test_a_cell_that_does_not_fit_is_named(cell, message):
    with pytest.raises(DataError, match=message):
        line().fit(changed(7, cell), Y)
    with pytest.raises(DataError, match=message):
        line().fit(FORMS["lists"](), Y).predict(changed(7, cell)[7:8])


def test_ragged_vectors_that_no_stage_reads_do_no_harm():
    X = changed(7, [1.0])
    assert line(columns="dose").fit(X, Y).predict(X).shape == (40,)


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx", "out.parquet", None])
def test_parquet_through_the_command_line(output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parquet.write_table(arrow(pa.list_(pa.float64(), 3)).append_column("y", [Y]), "t.parquet")
    (tmp_path / "spec.toml").write_text('[[stages]]\nstage = "linear"\ncolumns = ["emb", "dose"]')
    np.testing.assert_array_equal(np.stack(read_table("t.parquet")["emb"]), NUMBERS)
    fit = CliRunner().invoke(main, "fit t.parquet --target y --spec spec.toml -o m")
    assert "emb (3 numbers), dose" in fit.output
    options = f"-o {output}" if output else "--json"
    result = CliRunner().invoke(main, f"predict m t.parquet {options}")
    assert result.exit_code == 0, result.output
    written = read_table(output) if output else pd.DataFrame(json.loads(result.stdout)["rows"])
    np.testing.assert_allclose(written["predicted_y"], EXPECTED)
    cell = written["emb"][0]
    assert (json.loads(cell) if isinstance(cell, str) else list(cell)) == NUMBERS[0].tolist()
