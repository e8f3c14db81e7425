"""Files as people save them give the clean file's table, or an error that names the cause."""

import csv
import datetime
import io
import random
import zipfile
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from cascadekit import CascadeError, DataError, ParameterError, kind_of, read_table
from cascadekit.io import grid
from cascadekit.io.delimited import read_text

CLEAN = (
    "polymer,dose,weight,zeta\n"
    "café,2.5,1200,-8.9\n"
    "pectin,7.25,800,15.5\n"
    "pectin,,45000,-0.5\n"
    "agar,3.125,950,2.0\n"
)
TABLE = pd.DataFrame(
    {
        "polymer": ["café", "pectin", "pectin", "agar"],
        "dose": [2.5, 7.25, np.nan, 3.125],
        "weight": [1200, 800, 45000, 950],
        "zeta": [-8.9, 15.5, -0.5, 2.0],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return (tmp_path / "book.xlsx").read_bytes()


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("45000", "45.000"),
    "thousands spaces": EUROPEAN.replace("1200", "1\xa0200").replace("45000", "45\xa0000"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("45000", '"45,000"'),
    "BOM": CLEAN.encode("utf-8-sig"),
    "Windows": EUROPEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "title": "Gel trials, March\n\n" + CLEAN,
    "padded title": "Gel trials;;;\n;;;\n" + EUROPEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "comments": "# exported\n" + CLEAN + "# end\n",
    "group names": "What,Values,,\n" + CLEAN,
    "units": CLEAN.replace("zeta\n", "zeta\n,mg,Da,mV\n"),
    "totals": CLEAN + "Mean,4.3,11987,2\nSD,2,22000,10\n",
    "counted means": CLEAN + "Mean (n=4),4.3,11987,2\n%RSD,2,22000,10\n",
    "empty rows": CLEAN.replace("\npectin", "\n\n  \npectin") + ",,,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",2.5", ', "2.5"'),
    "n/a": CLEAN.replace(",,", ",n/a,"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_gives_the_clean_table(read, content):
    assert_frame_equal(read(content), TABLE)


REFUSED = {
    "limit": (CLEAN.replace("7.25", "<0.1"), r"Row 3 of column 'dose' holds '<0\.1'"),
    "row counts titles": ("Title\n\n" + CLEAN.replace("7.25", "x"), "Row 5 of column 'dose'"),
    "mostly censored": ("a,b\n<0.1,1\n<0.1,2\n<0.1,3\n0.4,4\n", "Row 2 of column 'a'"),
    "mostly a word": ("a,b\n" + "ND,1\n" * 5 + "0.4,4\n0.5,5\n", "Row 2 of column 'a' holds 'ND'"),
    "spreads": ("a,b\n1.2 ± 0.1,1\n1.4 ± 0.2,2\n", "holds '1.2 ± 0.1', which is not a number"),
    "infinite": (CLEAN.replace("7.25", "inf"), "Row 3 of column 'dose' holds 'inf', which is not"),
    "point or thousands": ("a;b\n1.234;1\n2.500;2\n", r"'1\.234', which could .*--decimal"),
    "comma or thousands": ('a,b\n"1,234",1\n"2,500",2\n', "'1,234', which could"),
    "both marks": ("a;b\n1.5;1\n2.5;2\n3,5;3\n", "Row 4 of column 'a' holds '3,5'"),
    "slipped mark": ("a;b\n1.5;1\n2.25;2\n1,234;3\n", "Row 4 .* unlike the column's other"),
    "two units": ("a,b\n5 mg,1\n1 g,2\n", "Row 3 of column 'a' holds '1 g', but others are in mg"),
    "percent or share": ("a,b\n45%,1\n0.5,2\n", "holds '0.5', but others are in %"),
    "long row": (CLEAN.replace("7.25", "7,25"), "Row 3 has 5 cells and the header, row 1, has 4"),
    "short row": (CLEAN.replace(",7.25", ""), "Row 3 has 3 cells"),
    "open quote": ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "Row 3 opens a quote"),
    "no header": ("1,2\n3,4\n", "Row 1 holds only numbers.* --header 1"),
    "same names": ("a,a\n1,2\n", "Two of the table's columns are named 'a'"),
    "results are no units": ("a,b,c\nx,n.d.,<LOQ\ny,1,2\nz,3,4\n", "Row 2 of column 'b' holds"),
    "two possible headers": (",5,,20,30\nA,1,2,3,4\nB,1,2,3,4\n", "Row 1 or row 2 .* --header"),
    "no date": ("a,b\n2024-02-30,1\n", "Row 2 of column 'a' holds '2024-02-30', which is no date"),
    "header only": ("a,b\n", "no rows of data below its header"),
    "empty": ("", r"table\.csv\. It is empty"),
    "binary": (bytes(range(32)) * 9, "not a workbook, Parquet or plain text"),
    "cut workbook": (b"PK\x03\x04 and no more", "cannot be opened as a workbook"),
    "cut Parquet": (b"PAR1\x15 and no more", "damaged Parquet"),
    "too wide": ("a," * 20_000 + "a\n", "20,001 columns, over the limit of 20,000"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refuses_with_the_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("rows_above", [0, 5000])
def test_the_encodings_that_spreadsheets_write_are_recognised(read, encoding, rows_above):
    content = ("gel,x\n" + "agar,1\n" * rows_above + "café,2\n").encode(encoding)
    assert read(content)["gel"].iloc[-1] == "café"


def test_a_letter_past_the_sample_is_read_as_utf_8_or_refused(read):
    text = "gel,x\n" + "agar,1\n" * 700_000 + "café,2\n"
    assert read(text.encode())["gel"].iloc[-1] == "café"
    with pytest.raises(DataError, match="name its encoding, as in --encoding cp1252"):
        read(text.encode("cp1252"))
    assert read(text.encode("cp1252"), encoding="cp1252")["gel"].iloc[-1] == "café"


@pytest.mark.parametrize(
    "labels",
    [
        ["<20", "20-40", ">40"],
        [">6m", "<6m"],
        ["50-", "55-"],
        ["1", "1", "1", "1", "1", "0", "2-10", "11-100", "Over 100"],
        ["1960 Jan", "1960 Feb"],
        ["1. Yes", "2. No"],
        ["1 virgin", "8 virgin", "8 pregnant"],
        ["2 (mild)", "3 (severe)"],
    ],
)
def test_bands_and_numbered_labels_are_labels(read, labels):
    assert list(read(pd.DataFrame({"a": labels, "b": 1}).to_csv(index=False))["a"]) == labels


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_of_any_length_are_split_as_the_csv_module_splits_them(end):
    draw = random.Random(0)
    cells = ["", "1", "é", "a,b", 'a "b"', "two\nlines"]
    for count in (2, 5, 30, 300):
        rows = [draw.choices(cells, k=draw.choice([0, 1, 3, 3, 3, 5])) for _ in range(count)]
        text = io.StringIO()
        csv.writer(text, lineterminator=end, quoting=csv.QUOTE_ALL).writerows([["x"], *rows])
        found = read_text(partial(pa.BufferReader, text.getvalue().encode()), "utf-8", ",")
        width = len(found.columns)
        padded = [row + [""] * (width - len(row)) for row in rows]
        assert found.rows(np.arange(1, count + 1)) == padded


def test_options_settle_what_is_ambiguous(read):
    assert read("a;b\n1.234;1\n", decimal=".")["a"][0] == 1.234
    assert read("a;b\n1.234;1\n", decimal=",")["a"][0] == 1234
    assert list(read("0.5,1\n3,4\n", header=1)) == ["0.5", "1"]
    assert list(read("a, x;b, y\n1,5;2,5\n", delimiter=";").iloc[0]) == [1.5, 2.5]
    assert list(read("Lot,b\n007,1\n7a,2\n", text="lot")["Lot"]) == ["007", "7a"]
    assert list(read("доза,b\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["доза", "b"]
    with pytest.raises(ParameterError, match="Unknown encoding 'klingon'"):
        read(CLEAN, encoding="klingon")


def test_a_point_is_decimal_between_commas_or_where_another_column_shows_it(read):
    assert read("a,b\n1.234,1\n")["a"][0] == 1.234
    assert read("a;b\n1.234;0.5\n")["a"][0] == 1.234
    assert read("a;b\n1,234;0,5\n")["a"][0] == 1.234


def test_says_what_it_assumed(read, tmp_path):
    read(CLEAN)
    assert read.notes == []
    read("Title\n" + SAME["thousands points"])
    assert read.notes == [
        "Took row 2 as the header, and left out what stands above it.",
        "Read 1.200 in column 'weight' as 1200.",
    ]
    with pytest.warns(UserWarning, match=r"Took row|Read 1.200"):
        read_table(tmp_path / "table.csv")


def test_only_the_columns_asked_for_are_checked(read):
    assert_frame_equal(read(CLEAN.replace("7.25", "x"), columns=[" ZETA"]), TABLE[["zeta"]])
    with pytest.raises(DataError, match=r"no column 'zetta'\. Did you mean 'zeta'"):
        read(CLEAN, columns=["zetta"])


def test_kinds_of_column(read):
    table = read(
        "share,mass,salt,shape,coated,day,key\n"
        "45%,2.5 mg,Na,2D,TRUE,2024-01-31,9007199254740993\n"
        "50 %,3 mg,None,3D,false,2024-02-01,1\n"
    )
    assert list(table.iloc[0]) == [45, 2.5, "Na", "2D", True, pd.Timestamp("2024-01-31"), 2**53 + 1]
    assert table["salt"][1] == "None"
    assert table.attrs["units"] == {"share": "%", "mass": "mg"}


def test_padded_codes_beside_a_word_are_labels_as_in_python(read):
    assert list(read("lot,b\n01,1\n02,2\nX3,3\n")["lot"]) == ["01", "02", "X3"]


@pytest.mark.parametrize("clock", ["08:00:00 UTC", "8:00 PM"])
def test_dates_that_only_begin_as_iso_8601_are_still_dates(read, clock):
    assert kind_of(read(f"at,b\n2024-01-31 {clock},1\n2024-02-01 {clock},2\n")["at"]) == "date"


def test_names_may_be_times_or_absent(read):
    assert list(read("Run 4\nbatch,0.5,1,2\nA,10,20,30\nB,11,21,31\n")) == [
        "batch",
        "0.5",
        "1",
        "2",
    ]
    assert list(read(",a,b\n0,1,2\n1,3,4\n")) == ["column 1", "a", "b"]


def test_a_header_of_two_rows(read):
    table = read("Batch,Medium,Time (min),,\n,,5,10,20\nA,x,10,20,30\nB,y,11,21,31\n")
    assert list(table) == ["Batch", "Medium", "5", "10", "20"]
    assert list(table["Batch"]) == ["A", "B"]
    assert list(read("Time,Released,\n,F1,F2\n5,10,20\n10,11,21\n")) == ["Time", "F1", "F2"]


def test_a_repeated_name_stops_only_those_who_ask_for_it(read):
    content = "F1,SD,F2,SD\n10,1,12,2\n"
    assert list(read(content, columns=["F1", "F2"]).iloc[0]) == [10, 12]
    with pytest.raises(DataError, match="columns are named 'SD'"):
        read(content, columns=["sd"])


def test_escape_codes_are_text(read):
    assert read("\x1b[31ma,b\n\x1b[0mé,1\n").to_dict("list") == {
        "\x1b[31ma": ["\x1b[0mé"],
        "b": [1],
    }


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("shape", [(1500, 3), (3, 1500)])
def test_long_and_wide_tables(read, shape, style):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=shape).round(5)).add_prefix("x")
    table.iloc[-1, -1] = np.nan
    assert_frame_equal(read(table.to_csv(index=False, **style)), table)


def test_a_label_that_repeats_is_no_total(read):
    assert len(read("grade,x\naverage,1\ngood,2\npoor,3\naverage,4\n")) == 4


def test_workbook(read, tmp_path):
    rows = [[None, *row] for row in TABLE.astype(object).where(TABLE.notna(), None).to_numpy()]
    book = workbook(
        tmp_path,
        notes=[["Read me"]],
        data=[["Trials"], [], [None, *TABLE], *rows],
        more=[["a", "b", "day"], [1.234, "0,5", datetime.date(2024, 1, 31)], ["2,5", 1.234]],
        broken=[["a", "b"], [1, 2], [3, "#DIV/0!"]],
    )
    assert_frame_equal(read(book), TABLE)
    assert read.notes[0].startswith("Read sheet 'data'. Choose another with --sheet: 'notes'")
    for sheet in ("MORE", 3):
        more = read(book, sheet=sheet, decimal=",")
        assert more[["a", "b"]].to_numpy().tolist() == [[1.234, 0.5], [2.5, 1.234]]
        assert more["day"][0] == pd.Timestamp("2024-01-31")
    with pytest.raises(DataError, match="Row 3 of column 'b' holds '#DIV/0!'"):
        read(book, sheet="broken")
    with pytest.raises(DataError, match=r"no sheet 'dta'\. Did you mean 'data'"):
        read(book, sheet="dta")


def test_decimal_commas_typed_as_text_in_a_workbook(read, tmp_path):
    book = workbook(tmp_path, data=[["a", "b"], ["6,51", 1.234], [7, "0,5"]])
    assert list(read(book, columns="a")["a"]) == [6.51, 7]
    with pytest.raises(DataError, match="Row 3 of column 'b' holds '0,5'"):
        read(book)


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    workbook(tmp_path, data=[["Trials"], ["gel", "x"], ["A", 1], [None, 2], ["B", 3], [None, 4]])
    book = openpyxl.load_workbook(tmp_path / "book.xlsx")
    for cells in ("A1:B1", "A3:A4", "A5:A6"):
        book["data"].merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    assert list(read_table(tmp_path / "book.xlsx", header=2)["gel"]) == ["A", "A", "B", "B"]


def test_parquet(read):
    table = TABLE.assign(lot=pd.Categorical(["1", "2", "1", "2"]))
    assert_frame_equal(read(table.to_parquet()), table)
    with pytest.raises(DataError, match=r"Row 2 of column 'a' holds '<0\.1'"):
        read(pd.DataFrame({"a": ["1.5", "<0.1", "2"]}).to_parquet())


def test_limits_hold_before_anything_is_unpacked(read, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "a", "stray"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(DataError, match="1,000,000 rows by 16,384 columns, over the limit"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(grid, "MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 20_000)
    with pytest.raises(DataError, match="over the limit"):
        read_table(tmp_path / "packed.xlsx")
    with pytest.raises(DataError, match="over the limit"):
        read(CLEAN * 100)


def test_a_damaged_file_is_read_or_refused(read):
    draw = random.Random(0)
    pieces = ['"', ",", ";", "\n", "\r", "\t", " ", "%", "-", ".", "e", "#", "é", "9" * 20, ""]
    outcomes = set()
    for _ in range(150):
        text = draw.choice([CLEAN, EUROPEAN])
        for _ in range(3):
            at = draw.randrange(len(text) + 1)
            text = text[:at] + draw.choice(pieces) + text[at + draw.choice([0, 1, 20]) :]
        try:
            outcomes.add(len(read(text)) > 0)
        except CascadeError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(
    "name",
    ["tabular/automobile.csv", "release/liposome_formulations.csv", "release/injectables.xlsx"],
)
def test_real_files_equal_pandas(data, name):
    assert_frame_equal(read_table(data / name), pd.read_csv((data / name).with_suffix(".csv")))
