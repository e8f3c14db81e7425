"""Dates keep their clock and their century."""

import datetime
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz

from cascadekit import Cascade, DataError, DataWarning, load, read_table, save
from cascadekit.table.dates import DateStyle, is_stored_style, seconds_of_text
from cascadekit.table.queries import query_table
from cascadekit.table.validation import training_table

INSTANTS = pd.Series(pd.date_range("2023-01-01", periods=300, freq="41h", tz="UTC"))
BERLIN = INSTANTS.dt.tz_convert("Europe/Berlin")
ZONES = {
    "zoneinfo": zoneinfo.ZoneInfo("America/New_York"),
    "dateutil": tz.gettz("Australia/Adelaide"),
    "dateutil's offset": tz.tzoffset("NST", -12600),
    "dateutil's UTC": tz.UTC,
    "a named offset": datetime.timezone(datetime.timedelta(hours=9), "JST"),
    "an offset with a zone's name": datetime.timezone(datetime.timedelta(hours=1), "CET"),
}


def clock(dates):
    """Return the seconds since 1970 that each date's own clock shows."""
    return [
        (date.replace(tzinfo=None) - datetime.datetime(1970, 1, 1)).total_seconds()
        for date in dates
    ]


def read(cells):
    return training_table(pd.DataFrame({"when": cells})).values[:, 0].tolist()


@pytest.mark.parametrize("zone", ZONES)
def test_the_clock_is_local_whatever_holds_the_zone_also_after_loading(zone, tmp_path):
    try:
        when = INSTANTS.dt.tz_convert(ZONES[zone])
        when.tolist()
    except AttributeError:
        pytest.skip("This pandas cannot use the zones of this dateutil.")
    assert read(when) == read(when.astype(object)) == clock(when)
    X = pd.DataFrame({"when": when})
    weekend = 1.0 * (when.dt.day_of_week >= 5)
    save(Cascade().add("line", "linear").fit(X, weekend), tmp_path / "m", keep_data=True)
    in_utc = pd.DataFrame({"when": INSTANTS})
    assert load(tmp_path / "m").predict(in_utc) == pytest.approx(weekend, abs=0.01)


def test_a_zone_without_a_name_is_known_by_its_clock():
    rule = tz.tzstr("EST5EDT,M3.2.0,M11.1.0")
    dates = [instant.to_pydatetime().astimezone(rule) for instant in INSTANTS]
    winter = training_table(pd.DataFrame({"when": pd.Series(dates[:20], dtype=object)}))
    asked = query_table(pd.DataFrame({"when": INSTANTS}), winter.columns, "")
    assert asked.values[:, 0].tolist() == clock(dates)


@pytest.mark.parametrize("place", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"])
def test_offsets_of_summer_and_winter_keep_their_clock(place):
    when = INSTANTS.dt.tz_convert(place)
    texts = when.astype(str)
    objects = pd.Series(map(datetime.datetime.fromisoformat, texts), dtype=object)
    assert read(texts) == read(objects) == clock(when)
    assert read(when.dt.strftime("%d/%m/%Y %H:%M %z")) == clock(when)


def test_every_library_and_file_gives_the_same_clock(tmp_path):
    X = pd.DataFrame({"when": BERLIN})
    X.to_parquet(tmp_path / "t.parquet")
    X.to_csv(tmp_path / "t.csv", index=False)
    tables = [pl.from_pandas(X), pa.table(X), pa.table(X).to_pandas(types_mapper=pd.ArrowDtype)]
    tables += [read_table(tmp_path / "t.parquet"), read_table(tmp_path / "t.csv")]
    for table in tables:
        assert training_table(table).values[:, 0].tolist() == clock(BERLIN)


@pytest.mark.parametrize("step", [1, -1])
def test_objects_with_and_without_a_zone_are_refused_in_any_order(step):
    cells = [datetime.datetime(2024, 1, 5, 8), BERLIN[0].to_pydatetime()]
    with pytest.raises(DataError, match="mixes dates that have a time zone"):
        read(pd.Series(cells[::step], dtype=object))


@pytest.mark.parametrize(
    ("first", "last"), [(1935, 1972), (1925, 2005), (1955, 2024), (2020, 2045)]
)
def test_two_digit_years_stay_together(first, last, tmp_path):
    born = pd.date_range(f"{first}-01-13", f"{last}-12-31", freq="230D")
    X = pd.DataFrame({"born": born.strftime("%d/%m/%y")})
    assert read(X["born"]) == clock(born)
    save(Cascade().add("line", "ridge").fit(X, born.year), tmp_path / "m")
    columns = load(tmp_path / "m").columns_
    beyond = pd.DatetimeIndex([f"{first - 4}-03-20", f"{last + 4}-03-20"])
    for copies in (1, 2000):  # A few rows are read by other code than many.
        asked = pd.DataFrame({"born": beyond.strftime("%d/%m/%y").repeat(copies)})
        assert query_table(asked, columns, "").values[:, 0].tolist() == clock(beyond.repeat(copies))
    part = training_table(X[:9], kinds=columns.declared())
    assert part.values[:, 0].tolist() == clock(born[:9])


def test_years_that_fill_a_century_are_a_doubt_that_a_declaration_settles():
    born = pd.date_range("1921-01-13", "2020-12-31", freq="230D")
    X = pd.DataFrame({"born": born.strftime("%d/%m/%y")})
    with pytest.warns(DataWarning, match=r"read as 1950 to 2049.*date:%d/%m/%y until 2049"):
        Cascade().add("line", "ridge").fit(X, born.year)
    declared = training_table(X, kinds={"born": "date:%d/%m/%y until 2020"})
    assert declared.values[:, 0].tolist() == clock(born)


def test_a_stored_style_without_a_last_year_ends_with_2049():
    stored = ["%d/%m/%y", None]
    assert is_stored_style(stored)
    assert not is_stored_style([*stored, "2049"])
    seconds = seconds_of_text(["13/01/49", "13/01/50"], DateStyle(*stored), "born")
    assert np.array_equal(seconds, clock(pd.DatetimeIndex(["2049-01-13", "1950-01-13"])))
