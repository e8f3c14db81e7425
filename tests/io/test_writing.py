import csv
import datetime
import subprocess
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from cascadekit import DataError, ParameterError
from cascadekit.cli.support import replacing, write_table


def test_no_cell_or_name_is_a_formula(tmp_path):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "-1.5e-3", "-", "é\r=1", None]
    write_table(pd.DataFrame({"=name": cells, "number": -1.5}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("'=name", *(f"'{cell}" for cell in cells[:5]), *cells[5:8], "")
    assert set(second) == {"number", "-1.5"}


def test_the_suffix_chooses_the_format(tmp_path):
    table = pd.DataFrame({"a": ["=x"], "b": [0.1 + 0.2]})
    write_table(table, tmp_path / "out.parquet")
    write_table(table, tmp_path / "out.tsv")
    assert pd.read_parquet(tmp_path / "out.parquet").equals(table)
    assert (tmp_path / "out.tsv").read_text() == "a\tb\n'=x\t0.30000000000000004\n"
    with pytest.raises(ParameterError, match=r"not \.ods"):
        write_table(table, tmp_path / "out.ods")


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def fail():
        with replacing(path) as temporary:
            temporary.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match=r"No space left.*out\.csv"):
        fail()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_workbook_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    texts = ["=1+1", "{=A1}", "007", "https://example.org", "<r><t>x</t></r>", "é\n2"]
    table = pd.DataFrame({"=name": texts, "x": [0.5, None, 2, 3, 4, 5], "ok": True})
    write_table(table.assign(day=pd.Timestamp("2024-01-31")), tmp_path / "out.xlsx")
    names, numbers, truths, days = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in names] == [(t, "s") for t in ["=name", *texts]]
    assert not any(cell.hyperlink for cell in names)
    assert [cell.value for cell in numbers] == ["x", 0.5, None, 2, 3, 4, 5]
    assert truths[1].value is True
    assert days[1].value == pd.Timestamp("2024-01-31")
    with pytest.raises(DataError, match="a cell of 40,000 characters"):
        write_table(pd.DataFrame({"a": ["x" * 40_000]}), tmp_path / "out.xlsx")


def test_text_files_read_back_the_same(tmp_path):
    table = pd.DataFrame(
        {"a,b": ['say "x"', "1,5", "two\nlines"], "x": [1e-12, -1 / 3, None], "n": [1, 2, 2**60]}
    )
    write_table(table, tmp_path / "out.csv")
    assert_frame_equal(pd.read_csv(tmp_path / "out.csv", float_precision="round_trip"), table)


KILLED = """
import os, sys
from cascadekit.atomic import replacing
with replacing(sys.argv[1]) as temporary:
    temporary.write_text("half")
    os._exit(9)
"""


def test_killed_writes_leave_no_litter_that_grows(tmp_path):
    for _ in range(3):
        subprocess.run([sys.executable, "-c", KILLED, tmp_path / "out.csv"], check=False)
        assert len(list(tmp_path.iterdir())) == 1
    write_table(pd.DataFrame({"a": [1]}), tmp_path / "out.csv")
    assert [file.name for file in tmp_path.iterdir()] == ["out.csv"]


def test_two_living_writers_keep_apart(tmp_path):
    with replacing(tmp_path / "out") as first:
        first.write_text("first")
        with replacing(tmp_path / "out") as second:
            second.write_text("second")
        assert first.read_text() == "first"
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]


def stored_in_workbook(cells, path):
    write_table(pd.DataFrame({"own": cells}), path)
    return [cell.value for cell in next(openpyxl.load_workbook(path).active.columns)][1:]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (float("inf"), "inf"),
        (float("-inf"), "-inf"),
        (123456789012345678, "123456789012345678"),
        (pd.Timestamp("1887-05-04"), "1887-05-04"),
        (pd.Timestamp("1900-01-01 08:00"), "1900-01-01 08:00:00"),
        (pd.Timestamp("2024-01-05 08:00:00.000125"), "2024-01-05 08:00:00.000125"),
        (pd.Timestamp("2024-07-05 08:00", tz="Europe/Berlin"), "2024-07-05 08:00:00+02:00"),
        (pd.Timedelta(minutes=-30), "-0:30:00"),
    ],
)
def test_what_a_spreadsheet_would_change_is_stored_as_text(tmp_path, cell, text):
    in_arrow = pd.arrays.ArrowExtensionArray(pa.array([cell]))
    for cells in ([cell], in_arrow):
        assert stored_in_workbook(cells, tmp_path / "out.xlsx") == [text]


@pytest.mark.parametrize(
    "cell",
    [
        999_999_999_999_999,
        datetime.datetime(1900, 3, 1),
        datetime.datetime(2024, 1, 5, 8, 0, 0, 250_000),
        datetime.timedelta(hours=26, seconds=0.34),
        datetime.time(13, 30),
    ],
)
def test_a_workbook_stores_other_values_as_what_they_are(tmp_path, cell):
    assert stored_in_workbook([cell], tmp_path / "out.xlsx") == [cell]


def test_durations_are_written_as_hours_minutes_and_seconds(tmp_path):
    spans = pd.to_timedelta([-1800, 93600, 12.34, None], unit="s")
    table = pd.DataFrame({"own": spans, "arrow": pd.arrays.ArrowExtensionArray(pa.array(spans))})
    write_table(table.assign(text="-0:30:00"), tmp_path / "out.csv")
    rows = [f"{text},{text},-0:30:00" for text in ("-0:30:00", "26:00:00", "0:00:12.34", "")]
    assert (tmp_path / "out.csv").read_text().split()[1:] == rows
