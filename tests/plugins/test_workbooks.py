"""A workbook is read as its sheets show it, and whatever is left out is named."""

import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path

import openpyxl
import pytest

import reasonlab
from reasonlab.core import InputError
from reasonlab.plugins.toolkit.data import read_rows

HEADER = ["Question", "Response", "Expected"]
ROWS = [["What is 2+2?", "It is 4.", "4"], ["What is 3+4?", "It is 7.", "7"]]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
COLUMNS = ("question", "response", "input", "output")


def workbook(*lines, merges=()):
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    for cells in merges:
        book.active.merge_cells(cells)
    return book


def read(book):
    book.save("t.xlsx")
    return [row.fields for row in read_rows(Path("t.xlsx"), COLUMNS)]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (1, "0%", "100%"),
        (0.1256, "0.0%", "12.6%"),
        (5, '0"%"', "5%"),
        (1 / 3, "# ?/?", "1/3"),
        (-2.75, "# ??/??", "-2 3/4"),
        (0.375, "?/8", "3/8"),
        (2.675, "0.00", "2.68"),
        (-1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "-$1,234.50"),
        (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$0.00"),
        (5, "#,##0.00\\ [$€-407]", "5.00 €"),
        (1200000, '0.0,,"M"', "1.2 million"),
        (12, '0 "days"', "12 days"),
        (123456, "0.00E+00", "1.23E+5"),
        (501, "00000", "00501"),
        (1, '"Yes";;"No"', "Yes"),
        (7, "@", "7"),
        (datetime(2021, 3, 1), "mmm-yy", "March 2021"),
        (datetime(2026, 3, 5), "d-mmm", "March 5"),
        (datetime(2021, 3, 4, 9), "m/d/yy", "2021-03-04"),
        (datetime(2021, 3, 4, 9, 5), "m/d/yy h:mm", "2021-03-04 9:05"),
        (datetime(2021, 3, 4), "dddd", "Thursday"),
        (time(14, 30), "h:mm AM/PM", "2:30 PM"),
        (time(0, 1, 30), "mm:ss", "01:30"),
        (timedelta(hours=26.5), "[h]:mm", "26:30"),
    ],
)
def test_a_cell_is_read_as_it_is_shown(value, number_format, text):
    book = workbook(HEADER, ["Q?", "R", value])
    book.active["C2"].number_format = number_format

    assert read(book)[0]["Expected"] == text


def test_merged_percentages_grade_every_row():
    book = workbook(
        HEADER, ["Q?", "It is 100%.", 1], [None, "It is 1%."], merges=["A2:A3", "C2:C3"]
    )
    book.active["C2"].number_format = "0%"
    book.save("t.xlsx")

    assert [t.correct for t in reasonlab.audit("t.xlsx", progress=False).traces()] == [True, False]


def test_a_formula_with_no_value_is_refused():
    with pytest.raises(InputError, match=r"cell C4: the formula =1\+1 .* save it"):
        read(workbook(HEADER, *ROWS, ["Q?", "2", "=1+1"]))


@pytest.mark.parametrize(
    "footer",
    [
        [[], ["Ask Ann about these"]],
        [["Total", None, "=SUM(C2:C3)"]],
        [["Summe", None, "=SUM(C2:C3)"]],
        [["Total", 2, 11], ["Note: checked twice"]],
        [[], ["Legend"], ["Y", "right", "green"]],
    ],
)
def test_a_footer_is_left_out_and_named(footer, caplog):
    assert read(workbook(HEADER, *ROWS, *footer)) == RECORDS
    assert next(filter(None, footer))[0] in caplog.text


@pytest.mark.parametrize(
    "rest",
    [
        [[], ["What is 1+1?"]],
        [[], ["Add 1 and 1.", "2"]],
        [["Total 3 and 4."]],
        [[], ROWS[0]],
        [[], ["Solve x + 1 = 2."]],
        [["Mean", "Unkind.", "unkind"]],
    ],
)
def test_a_question_at_the_end_is_kept(rest):
    assert len(read(workbook(HEADER, *ROWS, *rest))) == 3


@pytest.mark.parametrize(
    ("header", "merges"),
    [
        ([["Input", "Output"], HEADER], ["B1:C1"]),
        ([["Question", "Answers"], [None, *HEADER[1:]]], ["A1:A2", "B1:C1"]),
        ([["Question", "Answers"], [None, *HEADER[1:]]], []),
        ([HEADER, ["(text)", "(text)", "(number)"]], []),
        ([HEADER, ["Part one"]], ["A2:C2"]),
    ],
)
def test_a_second_header_row_is_no_question(header, merges):
    assert read(workbook(*header, *ROWS, merges=merges)) == RECORDS


def test_legends_and_hidden_sheets_are_left_out_and_named(caplog):
    book = workbook(HEADER, *ROWS)
    legend, old = book.create_sheet("Columns"), book.create_sheet("Old")
    for name in HEADER:
        legend.append([name, f"What {name} means"])
    for line in (HEADER, *ROWS):
        old.append(line)
    old.sheet_state = "hidden"
    book.active.row_dimensions[3].hidden = True

    assert read(book) == RECORDS
    assert all(name in caplog.text for name in ("'Columns' is left", "'Old' is left", "row 3"))


def test_an_ods_file_has_its_formats_and_merges():
    def text(value):
        paragraph = f"<text:p>{value}</text:p>"
        return f'<table:table-cell office:value-type="string">{paragraph}</table:table-cell>'

    share = (
        '<table:table-cell office:value-type="percentage" office:value="0.1256" '
        'table:number-rows-spanned="2"><text:p>12,6 %</text:p></table:table-cell>'
    )
    rows = [text("Question") + text("Gold"), text("A?") + share, text("B?")]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            '<table:table table:name="S">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )

    assert [row.fields["Gold"] for row in read_rows(Path("t.ods"), COLUMNS)] == ["12.6%"] * 2
