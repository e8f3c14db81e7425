import io

import pandas as pd
import pytest

from cascadekit import DataError
from cascadekit_plugins.release import ReleaseCascade, fit_profiles, wide_to_long
from cascadekit_plugins.release.scale import find_scale


@pytest.mark.parametrize("values", [[0, 0.4, 1.07], [0.1, 0.3, 45, 0.8, 0.9]])
def test_an_open_scale_is_asked_for(values):
    with pytest.raises(DataError, match="scale='percent' or scale='fraction'"):
        find_scale(values, None)


def test_a_scale_that_the_values_contradict_is_refused():
    assert find_scale([0, 20, 80], None) == find_scale([0.1, 0.9], "percent") == "percent"
    with pytest.raises(DataError, match="8000% of the dose"):
        find_scale([0, 20, 80], "fraction")


def test_fractions_among_percent_are_refused():
    table = {"id": [*"aabb"], "time": [1, 2, 1, 2], "release": [40, 80, 0.4, 0.8]}
    with pytest.raises(DataError, match=r"as fractions would \(first: b\)"):
        fit_profiles(table, by="id", models="higuchi")
    with pytest.raises(DataError, match=r"as fractions would \(first: b\)"):
        ReleaseCascade(by="id").fit(
            pd.DataFrame(table).drop(columns="release").assign(x=[1, 1, 2, 2]), table["release"]
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"release": [10, "<5", 30]}, "'release' has '<5' in row 1"),
        ({"time": [1, 2, float("inf")]}, "'time' has 'inf' in row 2"),
        ({"time": [-1, 2, 3]}, "time -1 in row 0"),
        ({"id": ["a", None, "a"]}, "'id' names the profile, but is empty in row 1"),
        ({"release": [None] * 3}, "No row has both"),
    ],
)
def test_a_bad_cell_is_named(change, message):
    table = {"id": [*"aaa"], "time": [1, 2, 3], "release": [10, 20, 30]} | change
    with pytest.raises(DataError, match=message):
        fit_profiles(table, by="id")


def test_a_column_for_each_profile():
    long = wide_to_long(pd.DataFrame({"h": [1, 2], "A": [10, 20], "B": [5, 6]}), time="h")
    assert long.to_numpy().tolist() == [["A", 1, 10], ["A", 2, 20], ["B", 1, 5], ["B", 2, 6]]


def test_a_row_for_each_profile_with_headers_in_mixed_units():
    wide = pd.DataFrame({"batch": ["x"], "0": [0], "30 min": [10], "t = 1,5 h": [40]})
    assert wide_to_long(wide).to_numpy().tolist() == [
        ["x", 1, 0, 0],
        ["x", 1, 30, 10],
        ["x", 1, 90, 40],
    ]
    with pytest.raises(DataError, match="some have none"):
        wide_to_long(wide.rename(columns={"30 min": 30}))


@pytest.mark.parametrize(
    ("headers", "times"),
    [
        ("t.5|t.10|t.15", [5, 10, 15]),
        ("t.10|t.20|t.30", [10, 20, 30]),
        ("Day.1|Day.7|Day.14", [1, 7, 14]),
        ("t.0.5|t.1|t.2", [0.5, 1, 2]),
        ("t.25|t.5|t1", [0.25, 0.5, 1]),
        (".5|1|2", [0.5, 1, 2]),
        ("X0.5|X1|X24", [0.5, 1, 24]),
        ("X30.min|X1.h", [30, 60]),
        ("720|1,440", [720, 1440]),
        ("0,5|1,125|2", [0.5, 1.125, 2]),
    ],
)
def test_a_doubtful_mark_in_a_header_is_decided_by_the_others(headers, times):
    wide = pd.DataFrame([times], columns=headers.split("|"))
    assert wide_to_long(wide)["time"].tolist() == times


def test_numbered_factors_are_kept_beside_the_curve():
    wide = pd.DataFrame({"X1": [30], "X2": [15], "X3": [6], "Q1": [20], "Q4": [60]})
    long = wide_to_long(wide)
    assert long[["X1", "time", "release"]].to_numpy().tolist() == [[30, 1, 20], [30, 4, 60]]


def test_headers_with_two_readings_are_refused():
    with pytest.raises(DataError, match=r"'t\.2' could be the time 2 or 0\.2"):
        wide_to_long(pd.DataFrame([[10, 20, 30]], columns=["t.2", "t.4", "t.8"]))


def test_vessels_under_two_levels_of_headers():
    columns = pd.MultiIndex.from_tuples([("Hours", ""), ("A", 1), ("A", 2), ("B", 1)])
    long = wide_to_long(pd.DataFrame([[4, 10, 11, 12]], columns=columns), time="Hours")
    assert long.to_numpy().tolist() == [["A", 1, 4, 10], ["A", 2, 4, 11], ["B", 1, 4, 12]]


@pytest.mark.parametrize(("highest", "scale"), [(160, None), (500, None), (500, "percent")])
def test_values_far_above_100_are_not_percent(highest, scale):
    with pytest.raises(DataError, match="scale='amount'"):
        find_scale([0.2 * highest, 0.8 * highest, highest], scale)


def test_a_header_with_a_mass_declares_amounts():
    assert find_scale([10, 60], None, "Released (µg)") == "amount"
    assert find_scale([10, 60], None, "q_ug_cm2") == "amount"
    assert find_scale([10, 60], None, "Tablet 50 mg") == "percent"
    with pytest.raises(DataError, match="is in mg"):
        find_scale([10, 60], "percent", "Released [mg]")


@pytest.mark.parametrize(
    ("header", "scale"),
    [
        ("Cumulative µg released", "amount"),
        ("ug/cm2 permeated", "amount"),
        ("Release (g/m2)", "amount"),
        ("Insulin [IU]", "amount"),
        ("Released (micrograms)", "amount"),
        ("batch g", "percent"),
        ("Release (G)", "percent"),
        ("% of 50 mg released", "percent"),
    ],
)
def test_other_ways_to_write_an_amount(header, scale):
    assert find_scale([10, 60], None, header) == scale


def test_a_batchs_name_covers_empty_headers_and_its_mean_is_no_vessel():
    text = ",A,,,,B,\nHours,1,2,Mean,SD,1,2\n4,10,12,11,1.4,20,22\n"
    long = wide_to_long(pd.read_csv(io.StringIO(text), header=[0, 1]), time="Hours")
    assert long[["profile", "release"]].to_numpy().tolist() == [
        ["A", 10],
        ["A", 12],
        ["B", 20],
        ["B", 22],
    ]
