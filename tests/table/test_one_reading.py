"""One CSV gives one schema and the same predictions, or the same refusal, however it is opened."""

import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

from cascadekit import Cascade, DataError, DataWarning, load, read_table
from cascadekit.cli.main import main
from cascadekit_plugins import MRM, CollapseReplicates, KNNClassifier, auto

pytestmark = pytest.mark.filterwarnings("ignore::cascadekit.DataWarning")

AMOUNTS = {
    "plain": lambda n: f"{n}",
    "padded": lambda n: f" {n} ",
    "signed": lambda n: f"+{n}",
    "unit": lambda n: f"{n}mg",
    "hours": lambda n: f"{n}h",
    "hard space": lambda n: f"{n}\xa0mg",
    "decimal comma": lambda n: f"{n},5",
    "decimal comma and unit": lambda n: f"{n},5 mg",
    "thousands spaces": lambda n: f"{n} 000",
    "thousands commas": lambda n: f"{n},000",
    "apostrophes": lambda n: f"{n}'000",
    "money": lambda n: f"${n},000.50",
    "debt": lambda n: f"-${n}",
    "euros": lambda n: f"{n}.000,50 €",
    "percent": lambda n: f"{n}.5%",
    "minus sign": lambda n: f"\u2212{n}",
    "exponent": lambda n: f"{n}E-3",
    "clock": lambda n: f"{n // 60:02}:{n % 60:02}:00",
    "hours and minutes": lambda n: f"{n // 60}h {n % 60}m" if n % 60 else f"{n // 60}h",
}
OTHERS = {
    "labels": lambda n: ["agar", "pectin", "PLGA"][n % 3],
    "careless labels": lambda n: ["agar", "Agar ", "pectin", " agar", "NA"][n % 5],
    "truth": lambda n: ["TRUE", "false", "NA"][n % 3],
    "bands": lambda n: ["<20", "20-40", ">40"][n % 3],
    "ratios": lambda n: ["50:50", "75:25", "95:05"][n % 3],
    "open levels": lambda n: ["1", "2", "3+"][n % 3],
    "few doses": lambda n: f"{5 * 2 ** (n % 4)} mg",
    "dates": lambda n: f"2024-{n % 12 + 1:02}-{n % 28 + 1:02}",
    "day first": lambda n: f"{n % 28 + 1}/{n % 12 + 1}/2023",
    "text": lambda n: f" sample {n} was {['cloudy', 'clear'][n % 2]} after the run ",
    "serial": lambda n: f"S-{n:04}",
}
SLIPS = ["", "NA", "n/a", "?", "-", "<0.1", "n.d.", "#DIV/0!", "7 kg"]
LINE = Cascade().add("line", "ridge")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.toml").write_text('[[stages]]\nname = "line"\nstage = "ridge"\n')


def in_python(read):
    try:
        table = read("t.csv")
        X = table.drop("y") if isinstance(table, pl.DataFrame) else table.drop(columns="y")
        model = LINE.fit(X, table["y"])
    except DataError:
        return None
    return model.schema_, model.predict(X)


def on_command_line():
    fitted = CliRunner().invoke(main, "fit t.csv --target y --spec line.toml -o m")
    if fitted.exit_code:
        assert fitted.exit_code == 1, fitted.stderr
        return None
    printed = CliRunner().invoke(main, "predict m t.csv").stdout
    return load("m").schema_, pd.read_csv(io.StringIO(printed))["predicted_y"].to_numpy()


def one_result():
    """Open t.csv in every way, and return what they agree on."""
    first, *others = [*map(in_python, (read_table, pd.read_csv, pl.read_csv)), on_command_line()]
    for other in others:
        assert (first is None) == (other is None)
        if first is not None:
            pd.testing.assert_frame_equal(first[0], other[0])
            np.testing.assert_allclose(first[1], other[1], rtol=1e-9, atol=1e-9)
    return first


def counts(random):
    return random.permutation(np.arange(5, 400))[:60]


@pytest.mark.parametrize("spelling", AMOUNTS)
def test_a_spelling_of_amounts_is_read_as_its_numbers(spelling):
    random = np.random.default_rng(0)
    amounts = counts(random)
    cells = [AMOUNTS[spelling](n) for n in amounts]
    table = pd.DataFrame({"dose": cells, "z": random.integers(9, size=60), "y": amounts})
    table.to_csv("t.csv", index=False)
    schema, predicted = one_result()
    assert schema.loc["dose", "kind"] == "number"
    assert predicted == pytest.approx(amounts, abs=5)


@pytest.mark.parametrize("seed", range(30))
def test_any_table_gives_one_result_or_one_refusal(seed):
    random = np.random.default_rng(seed)
    spellings = [*AMOUNTS.items(), *OTHERS.items()]
    table = pd.DataFrame({"z": random.normal(size=60).round(2)})
    for j in random.choice(len(spellings), 3, replace=False):
        name, spell = spellings[j]
        # A file whose numbers have both decimal marks has no one reading.
        if "decimal comma" not in name and name != "euros":
            table[name] = [spell(n) for n in counts(random)]
    table["y"] = [f"{value:.2f}{' mg' * (seed % 2)}" for value in random.normal(50, 9, 60)]
    slipped = random.choice(table.columns)
    table[slipped] = table[slipped].astype(object)
    table.loc[random.integers(60), slipped] = random.choice(SLIPS)
    table.to_csv("t.csv", index=False)
    one_result()


@pytest.mark.parametrize("column", ["dose", "y"])
@pytest.mark.parametrize("cell", ["<0.1", "n.d.", "#DIV/0!", "1.2 ± 0.3"])
def test_a_stray_cell_among_measurements_is_refused_in_every_way(column, cell):
    table = pd.DataFrame(np.random.default_rng(0).normal(9, 1, (40, 2)), columns=["dose", "y"])
    table = table.round(2).astype(str)
    table.loc[7, column] = cell
    table.to_csv("t.csv", index=False)
    assert one_result() is None
    with pytest.raises(DataError, match=f"Row 7 of column '{column}' holds"):
        auto().fit(table[["dose"]], table["y"])


def test_a_comma_that_could_be_either_is_declared():
    X, y = pd.DataFrame({"mass": ["1,250", "2,500", "3,125"]}), [1250, 2500, 3125]
    with pytest.raises(DataError, match=r'thousands separator.*"number:,"'):
        LINE.fit(X, y)
    for mark, first in ((".", 1250), (",", 1.25)):
        model = Cascade(kinds={"mass": f"number:{mark}"}).add("line", "mrm").fit(X, y)
        assert model.table(X[:1]).values[0, 0] == first


def test_classes_are_tidied_as_labels_are():
    X = pd.DataFrame({"a": np.linspace(0, 10, 60)})
    y = pd.Series(np.where(X["a"] > 5, "pass", "fail"), name="verdict")
    y[::7] += " "
    y[[40, 41]] = ["Pass", "NA"]
    with pytest.warns(DataWarning, match="In column 'verdict', took 'Pass' as 'pass'"):
        model = Cascade().add("near", "knn_classifier").fit(X, y)
    assert model.classes_.tolist() == ["fail", "pass"]
    assert [note.rows for note in model.notes_] == [(40,), (41,)]
    assert model.score(X, y) > 0.95


def test_symbols_that_differ_in_case_stay_apart():
    X, y = pd.DataFrame({"gas": ["Co", "CO", "N2"] * 8}), [1.0, 5.0, 9.0] * 8
    with pytest.warns(DataWarning, match="'Co' in row 0 and 'CO' in row 1"):
        assert MRM().fit(X, y).predict(X) == pytest.approx(y)
    with pytest.raises(DataError, match="'Co' in row 0 and 'CO' in row 1"):
        LINE.fit(X.assign(gas=y), y, groups=X["gas"])


def test_a_label_in_another_case_is_matched_and_mentioned():
    model = MRM().fit({"gel": ["Agar", "PLGA"] * 9}, [1.0, 5.0] * 9)
    with pytest.warns(DataWarning, match="took 'agar' as 'Agar'"):
        assert model.predict({"gel": ["agar"]}) == pytest.approx([1])


def with_unit(values, unit):
    X = pd.DataFrame({"dose": values})
    X.attrs["units"] = {"dose": unit}
    return X


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (with_unit(np.arange(1.0, 30), "mg"), with_unit([0.005], "g"), "in g, but .* on mg"),
        (with_unit(np.arange(1.0, 90), "%"), {"dose": [0.45]}, "looks like fractions"),
        (with_unit(np.linspace(0, 1, 30), ""), {"dose": ["45%"]}, "holds percentages"),
    ],
)
def test_another_unit_is_refused_at_prediction(trained, new, message):
    model = LINE.fit(trained, trained["dose"])
    with pytest.raises(DataError, match=message):
        model.predict(new)


def test_a_doubt_is_one_warning_and_the_command_line_prints_the_same_notes():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"Patient": np.arange(1, 41), "room": 21, "Run": np.arange(40)})
    table["dose"] = [f"{n} mg" for n in counts(random)[:40]]
    table["y"] = random.normal(size=40)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = auto().fit(table.drop(columns="y"), table["y"])
    notes = {note.column: note for note in model.notes_}
    assert notes.keys() == {"Patient", "room", "Run", "dose"}
    assert notes["Run"].option == """kinds={'Run': "number"}"""
    warned = [str(one.message) for one in caught if one.category is DataWarning]
    assert warned == [notes["Run"], notes["Patient"]]
    table.to_csv("t.csv", index=False)
    said = CliRunner().invoke(main, "fit t.csv --target y --spec line.toml -o m").stderr
    assert {line for line in said.splitlines() if "olumn" in line} == set(model.notes_)
    assert [note.column for note in load("m").notes_] == ["room", "Run"]


def test_outside_range_names_the_columns():
    X = pd.DataFrame({"dose": np.linspace(1, 9, 30), "gel": ["agar", "PLGA", "PCL"] * 10})
    model = auto().fit(X, X["dose"])
    new = pd.DataFrame({"dose": [5, 50, 50], "gel": ["agar", "agar", "silk"]}, index=[7, 8, 9])
    assert model.outside_range(new).to_dict() == {7: "", 8: "dose", 9: "dose, gel"}


@pytest.mark.parametrize(
    "model",
    [KNNClassifier(), CollapseReplicates(KNNClassifier()), Cascade().add("k", "knn_classifier")],
)
def test_every_estimator_scores_the_rows_that_have_a_target(model):
    X = pd.DataFrame({"a": np.linspace(0, 10, 60)})
    y = pd.Series(np.where(X["a"] > 5, "pass", "fail"))
    model.fit(X, y)
    y[1:5] = "pass"
    known = X.index % 2 == 0
    assert model.score(X, y.where(known)) == np.mean((model.predict(X) == y)[known]) < 1


@pytest.mark.parametrize("classes", [["AS", "EU", "NA"], ["1", "2", "none"], ["+1", "-1"]])
def test_classes_stay_the_labels_that_they_are(classes):
    y = classes * 12
    model = KNNClassifier().fit(
        {"a": [len(classes) * 1.5 * (n % len(classes)) for n in range(len(y))]}, y
    )
    assert model.classes_.tolist() == classes


def test_score_takes_the_same_marks_for_gaps_as_fit():
    X, y = {"a": [0.5, 9.5, 0.5, 9.5] * 10}, ["0", "1", "?", "?"] * 10
    assert Cascade().add("near", "knn_classifier").fit(X, y).score(X, y) == 1


def test_targets_and_measured_columns_share_the_tables_decimal_mark():
    X = pd.DataFrame(
        {"a": [f"{n},5" for n in range(1, 9)], "size": [f"{n},125" for n in range(1, 9)]}
    )
    truth = np.arange(1, 9) + 0.125
    model = Cascade().add("size", "mrm", learns="size").add("top", "mrm", "size").fit(X, X["size"])
    np.testing.assert_allclose(model.predict_stages(X), np.c_[truth, truth])
    declared = Cascade(kinds={"size": "number:,"}).add("top", "mrm")
    assert declared.fit(truth[:, None], X["size"]).predict([[2.0]]) == pytest.approx([2])


def test_a_nested_cascade_repeats_no_warning():
    X = pd.DataFrame({"gel": ["Agar", "agar", "agar", "PLGA"] * 10, "z": np.arange(40) % 7 / 3})
    with pytest.warns(DataWarning) as caught:
        Cascade().add("inner", LINE).add("top", "mrm", "inner").fit(X, X["z"])
    assert [warning.filename for warning in caught] == [__file__]
