"""A row or a column is left out only on evidence, and both rows of a header are kept."""

import numpy as np
import pytest

from cascadekit import DataError, read_table
from cascadekit.cli.support import Reading, is_statistic

GRADES = "grade,dose,yield\ngood,1,10\npoor,2,3\nfair,4,12\n"


@pytest.fixture
def opened(tmp_path):
    def opened(text, **options):
        (tmp_path / "sheet.csv").write_text(text, encoding="utf-8")
        return Reading(**options).open(tmp_path / "sheet.csv")

    return opened


@pytest.mark.parametrize(
    ("below", "rows"),
    [
        ("Total,7,25\n", 3),
        ("Total,,25\n", 3),
        (",7,25\n", 3),
        ("Summe,7,25\n", 3),
        ("average,2.33,8.3\n", 3),
        ("Min,1,3\nMax,4,12\n", 3),
        ("\nMean (n=3),2.3,8.3\nSD,1.5,4.7\n", 3),
        ("average,9,7\n", 4),
        ("average,2,7\n", 4),
        ("total,3,11\n", 4),
        ("average,9,7\nTotal,16,32\n", 4),
        ("max,5,6\n", 4),
    ],
)
def test_a_closing_row_goes_only_if_its_numbers_bear_out_its_label(read, below, rows):
    assert len(read(GRADES + below)) == rows
    assert read.notes


def test_one_sum_or_the_centre_of_a_design_is_no_total(read):
    assert len(read(GRADES + "best,7,24\n")) == 4
    assert len(read("a,b\n-1,-1\n-1,1\n1,-1\n1,1\n0,0\n")) == 5


def test_a_short_row_is_a_comment_only_if_no_label_starts_alike(read):
    assert len(read(GRADES + "# checked\n")) == 3
    assert read.notes == ["Left out the comments that start with #: row 5."]
    with pytest.raises(DataError, match="Row 4 has 2 cells"):
        read("id,a,b\n#1,1,2\n#2,3,4\n#3,5\n")


def test_a_row_of_labels_is_not_joined_to_a_header_with_a_gap(read):
    text = "name,,kind\nx,u,p\ny,v,q\n"
    with pytest.raises(DataError, match="Row 1 or row 2 could be its header"):
        read(text)
    assert len(read(text, header=1)) == 2


def test_a_constant_column_is_no_evidence_of_a_mean():
    above = np.array([[5, 5, 1], [5, 5, 2], [5, 5, 6]])
    assert not is_statistic("average", [5, 5, 9], above)
    assert is_statistic("average", [5, 5, 3], above)
    assert not is_statistic("good", [5, 5, 3], above)


@pytest.mark.parametrize("units", [",mg,%", "-,(per well),[a.u.]", "unit,µg/cm2,°C", ",mPa·s,-"])
def test_a_line_of_units_is_no_row(read, units):
    table = read(GRADES.replace("yield\n", f"yield\n{units}\n"))
    assert list(table["dose"]) == [1, 2, 4]
    assert table.attrs["units"]["dose"] == units.split(",")[1].strip("()")


@pytest.mark.parametrize("first", ["s1,pending,failed", ",lost,lost", "s1,ND,NM", "s1,low,high"])
def test_a_first_row_of_other_words_is_refused(read, first):
    with pytest.raises(DataError, match=f"Row 2 of column 'dose' holds '{first.split(',')[1]}'"):
        read(GRADES.replace("yield\n", f"yield\n{first}\n"))


def test_notes_below_the_table_are_left_out_but_planned_runs_are_not(read):
    design = "pH,heat,yield\n5,25,70\n7,35,80\n9,45,71\n,,\n"
    assert len(read(design + "Minimum,Maximum,\n5,9,\n")) == 3
    assert read.notes == ["Left out the notes below the table, from row 6."]
    assert len(read(design + "Measured in March\n")) == 3
    assert len(read(design + "6,30,\n8,40,\n")) == 5
    with pytest.raises(DataError, match="holds 'lost'"):
        read(design + "lost,lost,lost\n6,30,75\n")


VESSELS = "5,1,2,3,4\n10,5,6,7,8\n20,9,10,11,12\n"


@pytest.mark.parametrize(
    "header",
    [
        ",A,,B,\nTime (min),V1,V2,V1,V2\n",
        "Time (min),A,,B,\n,V1,V2,V1,V2\n",
        ",A,,B,\nTime (min),1,2,1,2\n",
        "Time (min),A,,B,\n,1,2,1,2\n",
        "Time (min),A,A,B,B\n,V1,V2,V1,V2\n",
        "Batch,A,A,B,B\nTime (min),1,2,1,2\n",
        "Dissolution\n,A,,B,\nTime,V1,V2,V1,V2\nmin,%,%,%,%\n",
    ],
)
def test_vessels_under_a_batchs_name(opened, header):
    sheet = opened(header + VESSELS)
    time, *vessels = sheet.names
    assert [sheet.headers[name].above for name in vessels] == [*"AABB"]
    assert vessels[2] in ("B V1", "B 1")
    assert list(sheet.numbers(vessels[2])) == [3, 7, 11]
    assert sheet.unit(time) == "min"


@pytest.mark.parametrize(
    ("header", "texts"), [("Time,A,A,B,B\n", [*"AABB"]), ("Time,A,,B,\n", ["A", "", "B", ""])]
)
def test_repeated_and_absent_names_can_be_read(opened, header, texts):
    sheet = opened(header + VESSELS)
    assert [sheet.headers[name].text for name in sheet.names[1:]] == texts
    assert [sheet.numbers(name).iloc[0] for name in sheet.names] == [5, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "values", "counts"),
    [
        ("run.order", [1, 2, 3, 1, 2, 3], True),
        ("StdOrder", [4, 2, 6, 1, 3, 5], True),
        ("Sample No.", [1, 2, 3, 5, 6, 7], True),
        ("Unnamed: 0", range(6), True),
        ("", range(6), True),
        ("Run", ["01", "02", "03", "04", "05", "06"], True),
        ("day", range(1, 7), False),
        ("carbon number", range(1, 7), False),
        ("refractive index", range(1, 7), False),
        ("number", [120, 45, 3000, 7, 88, 19], False),
        ("run", [1, 1, 2, 2, 3, 3], False),
    ],
)
def test_a_counter_needs_both_its_name_and_its_values(opened, name, values, counts):
    sheet = opened(f"{name},y\n" + "".join(f"{value},0.5\n" for value in values))
    assert sheet.is_counter(sheet.names[0]) == counts


LONG = "code,x\n" + "".join(f"{1000 + i},{i}.5\n" for i in range(400))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("7\n", "Row 402 has 1 cell"),
        ("7,1,2\n", "Row 402 has 3 cells"),
        ('7,"1\n8,2\n', "Row 402 opens a quote"),
        pytest.param('"7,1\n' + "8,2\n" * 600_000, "Row 402 opens a quote", id="long quote"),
        ("7,1\x002\n", r"Row 402 of column 'x' holds '1\\x002'"),
        ("7,<0.1\n", "Row 402 of column 'x' holds '<0.1'"),
    ],
)
def test_a_fault_far_down_is_found(read, last, message):
    with pytest.raises(DataError, match=message):
        read(LONG + last, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_long_file_in_each_encoding(read, encoding):
    text = "Trials\n\nlabel,x\n" + "a,1\n" * 400 + "\né,2\n"
    table = read(text.replace("\n", "\r\n").encode(encoding))
    assert (len(table), *table.iloc[-1]) == (401, "é", 2)


def test_codes_keep_their_leading_zeros(read):
    assert list(read(LONG + "0042,1\n")["code"][[0, 400]]) == ["1000", "0042"]
    assert list(read("zip,x\n01234,1\n,2\n20001,3\n")["zip"].dropna()) == ["01234", "20001"]
    assert list(read("x,y\n0,0.5\n10,0\n").iloc[0]) == [0, 0.5]


def test_a_label_spelt_like_a_gap_can_be_kept(read):
    text = "region,x\nEU,1\nNA,2\n,3\n"
    assert read(text)["region"].count() == 1
    assert list(read(text, text="region")["region"].dropna()) == ["EU", "NA"]


def test_a_small_ragged_file_is_not_padded_to_gigabytes(read):
    with pytest.raises(DataError, match="nearly empty table"):
        read("a,b\n" + "1,2\n" * 10_000 + "," * 15_000 + "\n")


@pytest.mark.parametrize(
    ("below", "row"),
    [
        ("Caffeine,,\ngrade,dose,yield\nd,5,6\ne,6,7\n", 7),
        ("grade,yield,\n" + "d,5,\n" * 50, 6),
        ("Second day,,\nd,5,\n", 6),
        ("Standards,,\nlevel,area,\n1,250,\n", 6),
    ],
)
def test_a_second_table_is_refused_and_not_left_out_as_notes(read, below, row):
    table = "grade,dose,yield\na,1,3\nb,2,12\nc,4,10\n,,\n"
    with pytest.raises(DataError, match=f"Row {row} seems to start a second table"):
        read(table + below)
    assert len(read(table + "Notes,,\n1,Weighed twice,\ndose,in mg,\n")) == 3


@pytest.mark.parametrize("last", ["d,20%,4", "Mean,20%,9"])
def test_looking_for_totals_says_nothing_of_a_column_of_labels(tmp_path, last):
    path = tmp_path / "grades.csv"
    path.write_text(f"lot,grade,y\na,5%,1\nb,10%,2\nc,15%,3\n{last}\n")
    for text in ([], ["grade"]):
        notes = []
        read_table(path, text=text, notify=notes.append)
        assert ("Read column 'grade' as numbers in %." in notes) == (not text)
