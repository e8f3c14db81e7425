"""A workbook reads as its export to CSV does."""

import zipfile

import openpyxl
import pytest
import xlsxwriter
from pandas.testing import assert_frame_equal

from cascadekit import DataError, read_table
from cascadekit.io.workbook import read_workbook

pytestmark = pytest.mark.filterwarnings("ignore:Read ")

SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text")
)


def ods(path, *rows):
    """Write rows of (attributes, text)."""
    cell = "<table:table-cell {}>{}</table:table-cell>"
    body = "".join(
        "<table:table-row>"
        + "".join(cell.format(about, text and f"<text:p>{text}</text:p>") for about, text in row)
        + "</table:table-row>"
        for row in rows
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {SPACES}><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def word(text):
    return 'office:value-type="string"', text


def value(number, kind="float", more=""):
    return f'office:value-type="{kind}" office:value="{number}" {more}', str(number)


def test_percent_cells(tmp_path, read):
    book = openpyxl.Workbook()
    book.active.append(["share", "fine", "printed"])
    for row in ([0.07, 0.0725, 45], [0.5, 1.1, 50]):
        book.active.append(row)
        for cell, style in zip(
            book.active[book.active.max_row], ["0%", "0.0%", '0"%"'], strict=True
        ):
            cell.number_format = style
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx")
    assert_frame_equal(table, read("share,fine,printed\n7%,7.25%,45\n50%,110%,50\n"))
    assert table.attrs["units"] == {"share": "%", "fine": "%"}


def test_ods(tmp_path, read):
    twice = 'table:number-columns-repeated="2"'
    path = ods(
        tmp_path / "book.ods",
        [word("gel"), word("a"), word("b"), word("share")],
        [word("007"), value(2.5, more=twice), value(0.45, "percentage")],
        [word("012"), value(1), value(3), value(0.07, "percentage")],
    )
    assert_frame_equal(read_table(path), read("gel,a,b,share\n007,2.5,2.5,45%\n012,1,3,7%\n"))


def test_a_merged_cell_of_an_ods_file_belongs_to_each_of_its_rows(tmp_path):
    merged = value(7, more='table:number-rows-spanned="2"')
    rows = [word("lot"), word("x")], [merged, value(1)], [("", ""), value(2)], [value(8), value(3)]
    assert list(read_table(ods(tmp_path / "book.ods", *rows))["lot"]) == [7, 7, 8]


def test_a_formula_needs_a_stored_value(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [3, "=A3*2"]):
        book.active.append(row)
    book.save(tmp_path / "openpyxl.xlsx")
    for name, stored in (("zero", 0), ("computed", 6)):
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as other:
            sheet = other.add_worksheet()
            sheet.write_column(0, 0, ["a", 1, 3])
            sheet.write_column(0, 1, ["b", 2])
            sheet.write_formula(2, 1, "=A3*2", None, stored)
    formula = 'table:formula="of:=[.A3]*2"', ""
    ods(tmp_path / "book.ods", [word("a"), word("b")], [value(1), value(2)], [value(3), formula])

    assert list(read_table(tmp_path / "computed.xlsx")["b"]) == [2, 6]
    for name in ("openpyxl.xlsx", "zero.xlsx", "book.ods"):
        with pytest.raises(DataError, match=r"Row 3 of column 'b' .* formula with no stored value"):
            read_table(tmp_path / name)
        assert list(read_table(tmp_path / name, columns=["a"])["a"]) == [1, 3]


def test_a_repeated_cell_cannot_fill_the_memory(tmp_path):
    huge = value(1, more='table:number-columns-repeated="90000000"')
    with pytest.raises(DataError, match="over the limit"):
        read_table(ods(tmp_path / "book.ods", [word("a"), word("b")], [huge]))


def first_column(path):
    return read_workbook(path.read_bytes(), None, ".", print).columns[0].to_pylist()


def xlsx(path, days, shown, **options):
    with xlsxwriter.Workbook(path, options) as book:
        book.add_worksheet().write(0, 0, days, book.add_format({"num_format": shown}))
    return path


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize(
    ("seconds", "shown", "text"),
    [
        (-1800, "[h]:mm", "-0:30:00"),
        (-1800, "h:mm;-h:mm", "-00:30:00"),
        (26 * 3600, 46, "26:00:00"),
        (26 * 3600, "h:mm", "26:00:00"),
        (26 * 3600, 'd "days" h:mm', "26:00:00"),
        (12.34, "[mm]:ss.00", "0:00:12.34"),
        (10.000125, "mm:ss.000", "00:00:10.000125"),
        (13.5 * 3600, "[$-409]h:mm AM/PM", "13:30:00"),
        (0, 20, "00:00:00"),
        (86400, '0.0 "hours"', "1"),
        (86400, "[Red]General", "1"),
        (86400, "0.00E+00", "1"),
    ],
)
def test_a_time_keeps_its_value_under_any_format(tmp_path, from_1904, seconds, shown, text):
    path = xlsx(tmp_path / "t.xlsx", seconds / 86400, shown, date_1904=from_1904)
    assert first_column(path) == [text]


@pytest.mark.parametrize(
    ("days", "from_1904", "text"),
    [
        (1, False, "1900-01-01"),
        (59, False, "1900-02-28"),
        (61, False, "1900-03-01"),
        (-4623, False, "1887-05-04"),
        (-4622.75, False, "1887-05-04 06:00:00"),
        (45000.5 + 0.25 / 86400, False, "2023-03-15 12:00:00.250000"),
        (0, True, "1904-01-01"),
        (-1, True, "1903-12-31"),
        (43538, True, "2023-03-15"),
        (3e6, False, "3000000"),
    ],
)
def test_a_date_keeps_its_day_in_either_date_system(tmp_path, days, from_1904, text):
    for shown in (14, "d mmm yyyy hh:mm", "mmm"):
        path = xlsx(tmp_path / "t.xlsx", days, shown, date_1904=from_1904)
        assert first_column(path) == [text]


def test_the_durations_and_long_numbers_of_an_ods_file(tmp_path):
    stored = ["PT02H00M00S", "PT26H00M00S", "-PT00H30M00S", "PT00H00M12.34S", "P1DT2H"]
    rows = [[(f'office:value-type="time" office:time-value="{span}"', "x")] for span in stored]
    path = ods(tmp_path / "t.ods", *rows, [value(123456789012345678)])
    durations = ["02:00:00", "26:00:00", "-00:30:00", "00:00:12.34", "26:00:00"]
    assert first_column(path) == [*durations, "123456789012345678"]


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#N/A", "Err:502"])
@pytest.mark.parametrize("stored", ['"float" office:value="0"', '"string" office:string-value=""'])
def test_an_error_in_an_ods_file_is_neither_zero_nor_empty(tmp_path, error, stored):
    cell = f'table:formula="of:=5/[.B3]" office:value-type={stored}', error
    too_narrow = 'table:formula="of:=5" office:value-type="float" office:value="5"', "###"
    assert first_column(ods(tmp_path / "t.ods", [cell], [too_narrow])) == [error, "5"]
