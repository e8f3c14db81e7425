"""A column gets one kind, and a cell means the same in training and at prediction."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest

from cascadekit import (
    Cascade,
    DataError,
    DataWarning,
    ParameterError,
    evaluate,
    from_spec,
    kind_of,
    to_spec,
)
from cascadekit.table.queries import query_table
from cascadekit.table.validation import training_table
from cascadekit_plugins import MRM

DAYS = pd.date_range("2021-01-10", periods=60, freq="9D")
WORDS = ["clear", "gel", "with", "small", "bubbles", "cloudy", "film", "dried", "fast"]


def alone(stage="mrm", **settings):
    return Cascade(**settings).add("it", stage)


def remarks(count):
    random = np.random.default_rng(0)
    return [" ".join(random.choice(WORDS, 6)) for _ in range(count)]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([1, 2, 3], "number"),
        ([True, None, False], "number"),
        (pd.to_timedelta([1, 2], "h"), "number"),
        (["1.5", " ", "2"], "number"),
        (["1", "?", "2"], "number"),
        (["1", "2", "3"] * 9, "category"),
        (["01", "02", "NA"], "category"),
        (["50:50", "75:25"] * 9, "category"),
        (["May", "June"] * 9, "category"),
        (pd.Categorical([1, 2]), "category"),
        ([f"site {j % 50}" for j in range(200)], "category"),
        (["10-10-10", "10-20-10", "20-10-10"] * 9, "category"),
        (["5%", "10%"] * 9, "number"),
        (pd.Categorical(DAYS[:3]), "category"),
        ([str(37 * j * j) for j in range(40)], "number"),
        (pd.Categorical(DAYS.astype(str)), "date"),
        (pd.Categorical(remarks(40)), "text"),
        (DAYS, "date"),
        (DAYS.to_period("D"), "date"),
        ([datetime.date(2020, 1, 1), None], "date"),
        (["2020-01-31", "n/a", "2021-03-04"], "date"),
        (remarks(40), "text"),
        (["C" * j + "(=O)O" for j in range(40)], "text"),
    ],
)
def test_the_cells_decide_the_kind(cells, kind):
    assert kind_of(pd.Series(cells)) == kind


@pytest.mark.parametrize(
    "written",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S",
        "%d/%m/%Y",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%d.%m.%y",
        "%m-%d-%y",
        "%m.%d.%Y",
        "%Y%m%d",
        "%Y-%b-%d",
        "%d%b%y",
        "%A, %B %dth, %Y",
        "%a %b %d %H:%M:%S %Y",
        "%m/%d/%Y, %I:%M%p",
        "%Y-%m-%d %I:%M %p",
    ],
)
def test_dates_in_text_are_the_dates_that_they_spell(written):
    frame = pd.DataFrame({"day": DAYS.strftime(written)})
    table = training_table(frame)
    seconds = [day.timestamp() for day in DAYS]
    assert table.values[:, 0].tolist() == seconds
    assert table.columns.decode("day", table.values[:, 0]).tolist() == DAYS.tolist()
    # One row alone cannot show whether the day comes first: the training table did.
    for row, expected in enumerate(seconds[:9]):
        assert query_table(frame[row : row + 1], table.columns, "").values[0, 0] == expected
    assert (
        query_table(pd.DataFrame({"day": DAYS}), table.columns, "").values[:, 0].tolist() == seconds
    )


@pytest.mark.parametrize(
    ("cells", "first_days"),
    [
        (["2020 Q4", "2021Q1"], ["2020-10-01", "2021-01-01"]),
        (["2020-W53", "2021-W01"], ["2020-12-28", "2021-01-04"]),
        (["11/2020", "1/2021"], ["2020-11-01", "2021-01-01"]),
    ],
)
def test_a_quarter_a_week_or_a_month_is_its_first_day(cells, first_days):
    table = training_table(pd.DataFrame({"period": cells}))
    assert table.values[:, 0].tolist() == [pd.Timestamp(day).timestamp() for day in first_days]


def test_day_or_month_first_is_declared_where_no_cell_shows_it():
    X = pd.DataFrame({"day": ["01/02/2020", "03/04/2020", "05/11/2020", "07/01/2021"] * 5})
    y = np.arange(20.0)
    with pytest.raises(DataError, match=r"'day'.*whether the day or the month.*date:%d/%m/%Y"):
        alone().fit(X, y)
    model = alone(kinds={"day": "date:%m/%d/%Y"})
    assert model.fit(X, y).table(X[:1]).values[0, 0] == pd.Timestamp("2020-01-02").timestamp()
    # The declaration holds for whatever wraps the model.
    assert alone(model).fit(X, y).schema_.loc["day", "kind"] == "date"
    assert len(evaluate(model, X, y, cv=2).table) == 1
    assert from_spec(to_spec(model)).kinds == model.kinds


def test_an_instant_is_the_same_in_any_zone_and_needs_one():
    X = pd.DataFrame({"at": DAYS.tz_localize("Asia/Tokyo")})
    model = alone().fit(X, np.arange(60.0))
    in_utc = X.assign(at=X["at"].dt.tz_convert("UTC"))
    np.testing.assert_allclose(model.predict(in_utc), model.predict(X))
    np.testing.assert_allclose(model.predict(in_utc.astype(str)), model.predict(X))
    with pytest.raises(DataError, match=r"'at' mixes dates that have a time zone"):
        model.predict(pd.DataFrame({"at": DAYS}))


@pytest.mark.parametrize("cell", ["soon", 5.0, "2021-13-45"])
def test_a_cell_that_is_no_date_is_refused_with_its_column_and_row(cell):
    model = alone().fit(pd.DataFrame({"day": DAYS.astype(str)}), np.arange(60.0))
    with pytest.raises(DataError, match=r"Row 17 of column 'day' holds .*, which is no date"):
        model.predict(pd.DataFrame({"day": [cell]}, index=[17]))


def test_a_blank_cell_does_not_turn_numbers_into_labels():
    doses = np.random.default_rng(0).uniform(20, 900, 40).round(2)
    X = pd.read_csv(io.StringIO("dose,k\n ,1\n" + "\n".join(f"{dose},1" for dose in doses)))
    np.testing.assert_array_equal(training_table(X).values[:, 0], [np.nan, *doses])


def test_a_stray_word_among_measurements_is_refused():
    X = pd.DataFrame({"dose": [*map(str, np.arange(30) / 4), "<0.1"]})
    with pytest.raises(DataError, match=r"Row 30 of column 'dose' holds '<0.1'.*category"):
        alone().fit(X, np.arange(31.0))


@pytest.mark.parametrize("rows", [1, 2000])
def test_a_label_that_lost_its_spelling_is_matched_only_if_that_is_sure(rows):
    model = alone().fit(pd.DataFrame({"lot": ["01", "02", "2", "X3"] * 5}), [1.0, 5, 7, 2] * 5)
    assert model.predict(pd.DataFrame({"lot": [1] * rows})) == pytest.approx([1] * rows)
    with pytest.raises(DataError, match=r"'lot' holds 2 .* '02' or '2'"):
        model.predict(pd.DataFrame({"lot": [2] * rows}))


def test_declared_kinds_overrule_the_cells():
    X = pd.DataFrame({"zip": [10, 30, 20] * 10, "day": 20240101 + np.arange(30)})
    y = [1.0, 2.0, 9.0] * 10
    model = alone(kinds={"zip": "category", "day": "date:%Y%m%d"}).fit(X, y)
    assert model.schema_["kind"].tolist() == ["category", "date"]
    assert model.predict(X) == pytest.approx(y)
    assert alone(kinds={0: "category"}).fit(X.to_numpy(), y).predict(X.to_numpy()) == pytest.approx(
        y
    )


@pytest.mark.parametrize(
    ("kinds", "error", "message"),
    [
        ({"zip": "categry"}, ParameterError, "no kind.*'category'"),
        ({"zap": "category"}, DataError, "no column 'zap'.*'zip'"),
        ({"zip": "date"}, DataError, "Give its format"),
        (["zip"], ParameterError, "kinds must be a dict"),
    ],
)
def test_a_wrong_declaration_is_refused(kinds, error, message):
    with pytest.raises(error, match=message):
        alone(kinds=kinds).fit(pd.DataFrame({"zip": [10, 30, 20] * 3}), np.arange(9.0))


def test_the_schema_says_why_a_column_is_not_used_and_prediction_does_not_ask_for_it():
    dose = np.arange(30.0)
    X = pd.DataFrame({"dose": dose, "room": 21.0, "note": np.nan, "lot": dose // 5, "size": dose})
    X = X.assign(run=[f"R{j:03}" for j in range(30)], tags=[[1]] * 30)
    read = ["dose", "room", "note", "run"]
    model = Cascade(groups="lot", measured="size").add("it", "mrm", columns=read).fit(X, dose)
    assert model.schema_["reason"].to_dict() == {
        "dose": "",
        "room": "constant",
        "note": "empty",
        "run": "identifier",
        "tags": "read by no stage",
        "size": "measured",
        "lot": "groups",
    }
    assert model.schema_["used"].tolist() == [True] + [False] * 6
    assert model.predict(X[["dose"]]) == pytest.approx(dose)
    assert MRM().fit(X[read], dose).predict(X[["dose"]]) == pytest.approx(dose)


def test_a_nested_cascade_learns_its_measured_column_and_is_not_asked_for_it():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"speed": random.uniform(-1, 1, 60), "lot": random.choice(["a", "b"], 60)})
    X["size"] = X["speed"] ** 2
    inner = Cascade().add("size", MRM(degree=2), learns="size").add("rate", "mrm", "size")
    model = Cascade().add("inner", inner).add("top", "mrm", "inner").fit(X, 3 * X["size"])
    assert model.columns_.names == ("speed", "lot")
    assert model.predict(X[["speed", "lot"]]) == pytest.approx(3 * X["size"].to_numpy())


def test_one_row_is_read_as_it_is_in_a_large_table():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "count": random.integers(9, size=60),
            "code": pd.Categorical(2**60 + random.integers(3, size=60)),
            "flag": pd.array(random.choice([True, False, None], 60), dtype="boolean"),
            "grade": pd.Categorical(random.choice(["lo", "hi"], 60), ["lo", "hi"], ordered=True),
            "wait": pd.to_timedelta(random.integers(99, size=60), "m"),
            "day": DAYS.astype(str),
            "remark": [None, *remarks(59)],
        }
    )
    for frame in (X, X[["count", "code"]], X.drop(columns="wait")):
        whole = training_table(frame)
        rows = [query_table(frame[j : j + 1], whole.columns, "").values for j in range(60)]
        np.testing.assert_array_equal(np.vstack(rows), whole.values)


def read(cells, **kinds):
    return training_table(pd.DataFrame({"it": cells}), kinds).values[:, 0].tolist()


@pytest.mark.parametrize(
    "written",
    ["%Y-%m-%d %H:%M:%S UTC", "%a, %d %b %Y %H:%M:%S GMT", "%d/%b/%Y:%H:%M:%S +0000"],
)
def test_dates_in_text_keep_their_zone(written):
    table = training_table(pd.DataFrame({"at": DAYS.strftime(written)}))
    decoded = table.columns.decode("at", table.values[:, 0])
    assert decoded.tolist() == DAYS.tz_localize("UTC").tolist()


def test_summer_and_winter_time_in_text_keep_the_local_day():
    table = training_table(pd.DataFrame({"at": DAYS.tz_localize("America/Denver").astype(str)}))
    assert table.columns.decode("at", table.values[:, 0]).dt.date.tolist() == DAYS.date.tolist()


def test_date_objects_and_iso_dates_may_stand_among_dates_in_another_format():
    spellings = [lambda day: day, str, lambda day: day.strftime("%d/%m/%Y")]
    assert read([spellings[j % 3](day) for j, day in enumerate(DAYS)]) == read(DAYS)


def test_a_year_of_two_digits_is_not_taken_for_a_day_or_put_in_the_future():
    with pytest.raises(DataError, match=r"the day or the year comes first.*date:%y/%m/%d"):
        read(DAYS.strftime("%y/%m/%d"))
    assert read(DAYS.strftime("%y/%m/%d"), it="date:%y/%m/%d") == read(DAYS)
    born = pd.date_range("1955-01-20", periods=40, freq="300D")
    X = pd.DataFrame({"born": born.strftime("%m/%d/%y")})
    table = training_table(X)
    assert table.values[:, 0].tolist() == read(born)
    assert query_table(X[:1], table.columns, "").values[0, 0] == born[0].timestamp()


@pytest.mark.parametrize(
    ("written", "unit"), [("${:,.2f}", "$"), ("{:,.1f}", ""), ("{}%", "%"), ("{} mg", "mg")]
)
def test_amounts_in_text_are_numbers_in_their_unit(written, unit):
    amounts = 100.5 * np.arange(-5, 25)
    X = pd.DataFrame({"it": [written.format(amount) for amount in amounts]})
    model = alone().fit(X, amounts)
    assert model.schema_.loc["it", "unit"] == unit
    assert model.predict(X[-1:]) == pytest.approx(amounts[-1:])
    assert model.predict({"it": amounts}) == pytest.approx(amounts)
    assert model.table(X).frame()["it"].tolist() == X["it"].tolist()
    told = pytest.raises(DataError, match="'3 kg', but the model was fitted on")
    with told if unit else pytest.warns(DataWarning, match="in kg, and had no unit in training"):
        model.predict({"it": ["3 kg"]})


def test_times_of_day_are_seconds():
    times = pd.date_range("2024-01-01", periods=40, freq="17min")
    seconds = [17 * 60 * j for j in range(40)]
    assert read(times.time) == read(times.strftime("%H:%M")) == seconds
    assert read((times - times[0]).astype(str)) == seconds


def test_decimal_commas_are_read_and_a_word_among_counts_is_refused():
    assert read([f"{j},5" for j in range(30)]) == [j + 0.5 for j in range(30)]
    with pytest.raises(DataError, match=r"Row 0 of column 'it' holds 'n.d.'"):
        read(["n.d.", *(str(37 * j * j) for j in range(40))])


@pytest.mark.parametrize("rows", [1, 2000])
@pytest.mark.parametrize(
    ("levels", "label"),
    [
        ([" Male", " Female"], "Male"),
        (["1", "x"], "1.0"),
        (["True", "x"], "TRUE"),
        (["caf\u00e9", "x"], "cafe\u0301"),
        ([0.1, 0.2], np.float32(0.1)),
    ],
)
def test_a_label_is_known_after_a_file_or_a_dtype_changed_it(levels, label, rows):
    model = alone(kinds={"it": "category"}).fit({"it": levels * 5}, [1.0, 5.0] * 5)
    assert model.predict({"it": np.array([label] * rows)}) == pytest.approx([1] * rows)


@pytest.mark.parametrize("label", [True, 1, 0.0])
def test_numbers_in_place_of_words_are_refused(label):
    model = alone().fit({"coated": ["yes", "no"] * 5}, [1.0, 5.0] * 5)
    with pytest.raises(DataError, match=r"'coated' holds .* labels such as 'no'"):
        model.predict({"coated": [label]})


def test_a_gap_in_an_ordered_category_is_not_its_lowest_level():
    grades = pd.Categorical(["lo", "mid", "hi", None] * 10, ["lo", "mid", "hi"], ordered=True)
    model = alone().fit({"grade": grades}, [0.0, 1.0, 5.0, 9.0] * 10)
    assert model.predict({"grade": ["lo", None, "new"]}) == pytest.approx([0, 9, 2], abs=1e-6)


def test_rare_labels_and_numbers_among_many_labels_are_new_labels():
    cells = [f"firm {j}" for j in range(40)] * 2 + ["firm 1 "] * 2 + ["firm 40", 17]
    assert read(cells, it="category")[-2:] == [-1, -1]


def test_the_last_days_of_months_are_not_taken_for_years():
    ends = pd.date_range("2001-01-31", periods=100, freq="ME")
    assert read(ends.strftime("%d/%m/%y")) == read(ends)


def test_one_high_price_is_no_slip_of_the_decimal_mark():
    assert read(["$1,200", "$30", "$9.50", "$20"]) == [1200, 30, 9.5, 20]
