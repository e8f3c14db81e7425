import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

from cascadekit import Cascade, load, save
from cascadekit.cli.main import main

LINE = "fit lab.csv --target size --spec line.toml -o m"


def run(command, status=0):
    result = CliRunner().invoke(main, command)
    assert result.exit_code == status, result.stderr
    return result


def printed(command):
    text = io.StringIO(run(command).stdout)
    return pd.read_csv(text, keep_default_na=False)


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "Sample ID": np.arange(100, 140),
            "zeta": draw.normal(0, 9, 40).round(1),
            "dose": draw.uniform(1, 9, 40).round(2),
            "polymer": ["agar", "pectin"] * 20,
        }
    )
    table["size"] = (3 * table["dose"] - table["zeta"] + draw.normal(0, 1, 40)).round(3)
    table.to_csv("lab.csv", index=False)
    Path("line.toml").write_text('stage = "linear"')
    return table


def test_units_and_labels_carry_over_to_another_dialect(lab):
    spelt = {"dose": lab["dose"].map("{} mg".format), "zeta": lab["zeta"].map("{}%".format)}
    lab.assign(**spelt, polymer=["PEG 1.5", "PEG 2.5"] * 20).to_csv("lab.csv", index=False)
    run(LINE)

    def plan(row):
        Path("new.csv").write_text(f"dose;zeta;polymer\n{row}\n")
        return "predict m new.csv"

    same = printed(plan("2,5 mg;4%;PEG 1,5")).iloc[0]
    assert same["outside_range"] == ""
    assert same["predicted_size"] == printed(plan("2.5;4;PEG 1.5"))["predicted_size"][0]
    assert "is in g, but the model was fitted on mg" in run(plan("2 g;4%;PEG 1.5"), 1).stderr
    assert "looks like fractions" in run(plan("2;0.04;PEG 1.5"), 1).stderr


def test_a_mixed_table_gives_the_model_that_python_gives(lab):
    draw = np.random.default_rng(1)
    days = pd.date_range("2024-01-01", periods=40, freq="9D")
    X = lab[["dose", "polymer"]].assign(
        made=days.strftime("%d/%m/%Y"),
        at=[f"2024-01-01T{hour:02}:00+05:00" for hour in draw.integers(0, 24, 40)],
        zip=draw.choice([10115, 20095, 80331], 40),
        remark=[" ".join(draw.choice(["Soft", "soft", "gel", "clear"], 5)) for _ in days],
        serial=[f"S-{row}" for row in range(40)],
    )
    X.assign(size=lab["size"]).to_csv("lab.csv", index=False)
    result = run(f"{LINE} --kind ZIP=category --json")
    model = Cascade(kinds={"zip": "category"}, random_state=0).add("model", "linear")
    schema = model.fit(X, lab["size"]).schema_
    assert json.loads(result.stdout)["kinds"] == schema["kind"][schema["used"]].to_dict()
    assert "Left out column 'serial': it identifies rows." in result.stderr
    assert load("m").columns_.dates["at"].zone == model.columns_.dates["at"].zone
    run("predict m lab.csv -o out.xlsx")
    written = pd.read_excel("out.xlsx", engine="openpyxl")
    np.testing.assert_allclose(written["predicted_size"], model.predict(X))
    assert list(written["at"]) == list(X["at"])


def test_a_date_that_reads_both_ways_is_declared_once(lab):
    lab.assign(made=["01/02/2024", "03/04/2024"] * 20).to_csv("lab.csv", index=False)
    assert "whether the day or the month comes first" in run(LINE, 1).stderr
    run(f"{LINE} --kind made=date:%d/%m/%Y")
    lab.assign(made=["2024-02-01", "2024-04-03"] * 20).to_csv("iso.csv", index=False)
    written, iso = (printed(f"predict m {name}.csv")["predicted_size"] for name in ("lab", "iso"))
    assert list(written) == list(iso)


def test_numbers_named_with_text_stay_labels(lab):
    lab.assign(lot=[f"1.{row % 20 + 1}" for row in range(40)]).to_csv("lab.csv", index=False)
    run(f"{LINE} --text lot")
    assert {"1.1", "1.10"} <= set(load("m").columns_.levels["lot"])


def test_predict_asks_for_no_measured_or_unread_column(lab):
    lab.assign(late=lab["size"].where(lab.index % 3 > 0)).to_csv("lab.csv", index=False)
    Path("line.toml").write_text('[[stages]]\nname = "a"\nstage = "linear"\ncolumns = ["dose"]')
    run(f"{LINE} --measured late")
    Path("new.csv").write_text("dose,zeta\n2,<0.1\n3,5\n")
    expected = np.polyval(np.polyfit(lab["dose"], lab["size"], 1), [2, 3])
    np.testing.assert_allclose(printed("predict m new.csv")["predicted_size"], expected)


def test_a_measured_column_is_learned_as_its_declared_kind(lab):
    lab.assign(grade=lab.index % 3).to_csv("lab.csv", index=False)
    run(f"{LINE} --measured grade --kind grade=category --keep-data")
    assert load("m").folded_.data.measured["grade"].dtype == "category"


def test_several_targets_each_keep_their_own_rows(lab):
    lab.loc[:4, "zeta"] = np.nan
    lab.to_csv("lab.csv", index=False)
    run(f"{LINE} --target zeta --features dose")
    table = printed("predict m lab.csv")
    for name in ("size", "zeta"):
        line = np.polyfit(*lab[["dose", name]].dropna().to_numpy().T, 1)
        np.testing.assert_allclose(table[f"predicted_{name}"], np.polyval(line, lab["dose"]))


def test_percentages_are_refused_by_a_model_of_fractions(lab):
    save(Cascade().add("a", "linear").fit(lab[["dose"]] / 10, lab["size"]), "m")
    Path("new.csv").write_text("dose,lot\n45%,a\n")
    assert "write 45% as 0.45" in run("predict m new.csv", 1).stderr


def test_swapped_arguments_are_told_of_the_model():
    run(LINE)
    assert "Cannot load 'lab.csv'" in run("predict lab.csv m", 1).stderr


def test_the_refusal_to_overwrite_names_the_output():
    Path("link.csv").hardlink_to("lab.csv")
    refusal = run("fit lab.csv --target size -o link.csv", 2).stderr
    assert "The output 'link.csv' would overwrite an input" in refusal


def test_predictions_and_scores_equal_scikit_learns(lab):
    result = json.loads(run(f"{LINE} --features DOSE,Zeta --score --json --keep-data").stdout)
    X, y = lab[["dose", "zeta"]], lab["size"]
    expected = LinearRegression().fit(X, y).predict(X)
    np.testing.assert_allclose(printed("predict m lab.csv")["predicted_size"], expected)
    held_out = cross_val_predict(LinearRegression(), X, y, cv=load("m").folded_.rows.splits())
    assert result["held_out_scores"][0]["mae"] == pytest.approx(np.abs(y - held_out).mean())


def test_the_default_recipe_repeats_whatever_the_dialect(lab):
    lab.rename(columns=str.upper).to_csv("other.csv", sep=";", decimal=",")
    outputs = []
    for source in ("lab.csv", "other.csv", "lab.csv --seed 1"):
        assert "recipe auto" in run(f"fit {source} --target size -o m").stdout
        outputs.append(list(printed("predict m lab.csv").iloc[:, -2]))
    assert outputs[0] == outputs[1] != outputs[2]


def test_says_which_rows_and_columns_it_leaves_out(lab):
    lab.loc[[3, 5], "size"] = np.nan
    notes = [f"note {i}" for i in range(40)]
    lab.assign(
        made=["2024-02-01", "2024-03-09"] * 20, lab="B", blank="", notes=notes, bad="<1"
    ).to_csv("lab.csv")
    result = run(f"{LINE} --drop bad")
    assert "Features: zeta, dose, polymer (2 labels), made" in result.stdout
    assert "38 (2 more had no target)" in result.stdout
    for said in (
        "Left out 2 rows without 'size': 5, 7.",
        "'column 1': it has no name",
        "'Sample ID': it identifies rows",
        "'lab': it is constant",
        "'blank': it is empty",
    ):
        assert said in result.stderr
    assert "Features: Sample ID\n" in run(f"{LINE} --features sample_id").stdout


def test_groups_reach_the_folds_and_are_no_feature(lab):
    lab.assign(batch=np.arange(40) // 4).to_csv("lab.csv", index=False)
    assert "pass groups='batch' (--groups)" in run(LINE).stderr
    Path("grouped.toml").write_text('groups = "batch"\n[[stages]]\nname = "a"\nstage = "linear"')
    for command in (f"{LINE} --groups Batch", LINE.replace("line.", "grouped.")):
        assert "whole groups held out" in run(f"{command} --score --keep-data").stdout
        model = load("m")
        assert "batch" not in model.columns_.names
        assert all(set(a // 4).isdisjoint(b // 4) for a, b in model.folded_.rows.splits())


@pytest.mark.parametrize("column", ["0", '"Zeta"'])
def test_a_spec_finds_its_columns_and_keeps_its_seed(lab, column):
    stage = f'[[stages]]\nname = "a"\nstage = "linear"\ncolumns = [{column}]'
    Path("line.toml").write_text(f"random_state = 7\n{stage}")
    run(LINE)
    slope = np.polyfit(lab["zeta"], lab["size"], 1)[0]
    assert load("m").stages_["a"].coef_.item() == pytest.approx(slope)
    assert load("m").random_state == 7
    run(f"{LINE} --seed 0")
    assert load("m").random_state == 0


@pytest.mark.parametrize("step", [0, 1], ids=["constant", "counter"])
def test_a_given_column_is_kept_whatever_it_looks_like(lab, step):
    lab["Run"] = 1 + step * np.arange(len(lab))
    lab.to_csv("lab.csv", index=False)
    given = '[[stages]]\nname = "sim"\nstage = "given"\nparams = {columns = "Run"}'
    fix = '[[stages]]\nname = "fix"\nstage = "linear"\nafter = ["sim"]\nfeeder = "residual"'
    mean = '[[stages]]\nname = "mean"\nstage = "mean"\nafter = ["sim", "fix"]'
    Path("line.toml").write_text(f"{given}\n{fix}\n{mean}")
    run(LINE)
    assert load("m").predict_stages(lab)["sim"].tolist() == lab["Run"].tolist()


@pytest.mark.parametrize(
    ("name", "levels", "option", "task"),
    [
        ("grade", 2, "", "classification"),
        ("class", 4, "", "classification"),
        ("grade", 4, "", "classification"),
        ("grade", 4, "--task regression", "regression"),
        ("grade", 4, "--metric mae", "regression"),
    ],
)
def test_whole_numbers_as_a_target(lab, name, levels, option, task):
    lab[name] = pd.qcut(lab["size"], levels, labels=False)
    lab.to_csv("lab.csv", index=False)
    result = run(f"fit lab.csv --target {name} {option} --recipe pca_knn -o m --json")
    assert json.loads(result.stdout)["task"] == task
    assert ("--task regression" in result.stderr) == (name == "grade" and levels > 2 and not option)
    if task == "classification":
        table = printed("predict m lab.csv")
        shares = table[[f"probability_{level}" for level in range(levels)]].to_numpy()
        assert list(table["predicted_class"]) == list(shares.argmax(axis=1))


def test_a_search_never_calls_its_scores_held_out():
    result = json.loads(run("fit lab.csv --target size --candidates 2 --score -o m --json").stdout)
    assert result["graphs_tried"] >= 2
    assert "selection_scores" in result
    assert "held_out_scores" not in result
    assert "flatter" in run("fit lab.csv --target size --search 0.3 --score -o m").stdout


def test_predict_keeps_cells_and_marks_rows_outside_the_range():
    run(LINE)
    Path("new.csv").write_text(
        "Lot;Polymer;DOSE;zeta;note;predicted_size\n"
        "007;AGAR;2,5;0;<0.1;a\n1e3;starch;90;0;=1+1;b\n1,2a;agar;n/a;0;3;c\n"
    )
    result = run("predict m new.csv --interval 80 -o out.csv")
    table = pd.read_csv("out.csv", dtype={"Lot": str}, keep_default_na=False)
    assert list(table["Lot"]) == ["007", "1e3", "1,2a"]
    assert list(table["note"]) == ["<0.1", "'=1+1", "3"]
    assert (table["DOSE"][0], table["predicted_size"][0]) == ("2.5", "a")
    assert list(table["outside_range"]) == ["", "dose, polymer", ""]
    row = pd.DataFrame({"dose": [2.5], "polymer": "agar", "zeta": 0})
    expected = [*load("m").predict(row), *load("m").predict_interval(row, 0.8)[0]]
    assert list(table.loc[0, ["predicted_size_new", "lower_size", "upper_size"]]) == pytest.approx(
        expected
    )
    assert "Outside the training range (see outside_range): 1 of 3 rows (3)" in result.stderr
    assert "Predicted despite empty cells: 1 of 3 rows (4)" in result.stderr
    rows = json.loads(run("predict m new.csv --json").stdout)["rows"]
    assert [row["DOSE"] for row in rows] == [2.5, 90, None]


def test_predict_asks_for_trust_and_takes_unnamed_columns_in_order(lab):
    model = Cascade().add("a", IsotonicRegression()).fit(lab[["dose"]].to_numpy(), lab["size"])
    save(model, "m")
    lab[["dose"]].to_csv("new.csv", index=False)
    name = "sklearn.isotonic.IsotonicRegression"
    assert f"pass --trust {name}" in run("predict m new.csv", 1).stderr
    table = printed(f"predict m new.csv --trust {name}")
    np.testing.assert_allclose(table["predicted_size"], model.predict(lab[["dose"]].to_numpy()))


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("fit lab.csv -o m", 2, "with --target: Sample ID, zeta"),
        ("fit lab.csv --target sise -o m", 1, "Did you mean 'size'?"),
        (f"{LINE} --search 1", 2, "only one of --recipe, --spec and --search"),
        (f"{LINE} --features size", 1, "'size' has another role"),
        (f"{LINE} --task classification", 1, "The spec is for regression"),
        (f"{LINE} --drop zeta,dose,polymer,sample_id", 1, "No column is left"),
        ("fit lab.csv --target size --task classification -o m", 1, "40 different values"),
        ("fit cases.csv --target y -o m", 1, "has 'm' in row 2 and 'M' in row 4"),
        ("fit lab.csv --target size -o ./lab.csv", 2, "would overwrite an input"),
        ("fit lab.csv --target size -o link.csv", 2, "would overwrite an input"),
        (f"{LINE} --report line.toml", 2, "would overwrite an input"),
        (f"{LINE} --report m", 2, "would overwrite another output"),
        ("fit lab.csv --target size -o nowhere/m", 2, "'nowhere' does not exist"),
        ("predict lab.csv lab.csv", 1, "not a model"),
        ("predict lab.csv lab.csv --interval 7", 2, "7 is no level"),
    ],
)
def test_bad_input(command, status, message):
    Path("cases.csv").write_text("x,y\n1.5,m\n2,m\n3,M\n4,f\n")
    Path("link.csv").symlink_to("lab.csv")
    before = Path("lab.csv").read_bytes()
    assert message in run(command, status).stderr.splitlines()[-1]
    assert Path("lab.csv").read_bytes() == before
    assert not Path("m").exists()
