"""Loading the cells of a workbook's sheets.

Calamine reads the values of every kind of workbook. Number formats and formulas, which it does not
give, come from openpyxl for .xlsx and from the document's XML for .ods.
"""

import logging
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import date
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import attrs

from reasonlab.core import InputError

log = logging.getLogger("reasonlab")

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@attrs.define
class Cell:
    """`value` is None if the file holds a formula without its result."""

    value: Any = ""
    number_format: str = "General"
    formula: str = ""


@attrs.define
class Sheet:
    """Cells by (row, column), counted from 0. `merges` maps a range's first cell to its last."""

    name: str
    visible: bool
    cells: dict[tuple[int, int], Cell]
    merges: dict[tuple[int, int], tuple[int, int]]
    hidden_rows: set[int] = attrs.field(factory=set)


def load_sheets(content: bytes, path: Path) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        for about in book.sheets_metadata:
            sheet = Sheet(about.name, about.visible == SheetVisibleEnum.Visible, {}, {})
            sheets[sheet.name] = sheet
            if sheet.visible:
                source = book.get_sheet_by_name(sheet.name)
                sheet.merges = dict(source.merged_cell_ranges or ())
                sheet.cells = {
                    (row, column): Cell(value)
                    for row, values in enumerate(source.to_python(skip_empty_area=False))
                    for column, value in enumerate(values)
                    if value != ""
                }
    except CalamineError as error:
        raise InputError(
            f"{path} is not a readable workbook, nor a log of Inspect: {error}."
        ) from error
    if not _add_formats(content, {name: sheet for name, sheet in sheets.items() if sheet.visible}):
        log.warning(
            "The number formats of %s cannot be read, so a cell that shows 35%% is read as 0.35, "
            "and one that shows a month as its first day. To avoid that, save it as .xlsx.",
            path,
        )
    return list(sheets.values())


def _add_formats(content: bytes, sheets: Mapping[str, Sheet]) -> bool:
    """Add number formats and formulas to the cells. Return whether they could be read."""
    try:
        archive = zipfile.ZipFile(BytesIO(content))
        if "content.xml" in archive.namelist():
            _add_ods_formats(ElementTree.fromstring(archive.read("content.xml")), sheets)
        else:
            is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
            with warnings.catch_warnings(action="ignore"):
                _add_xlsx_formats(content, sheets, bool(is_stale))
    # An .xls file is no ZIP archive, and openpyxl raises many types on styles that it rejects.
    except Exception:
        log.debug("Reading the number formats failed.", exc_info=True)
        return False
    return True


def _add_xlsx_formats(content: bytes, sheets: Mapping[str, Sheet], is_stale: bool) -> None:
    import openpyxl

    results = openpyxl.load_workbook(BytesIO(content), data_only=True, keep_links=False)
    formulas = []
    with closing(openpyxl.load_workbook(BytesIO(content), read_only=True)) as book:
        for source in (source for source in book.worksheets if source.title in sheets):
            sheet, stored = sheets[source.title], results[source.title]
            source.reset_dimensions()
            for written in (cell for cells in source.iter_rows() for cell in cells):
                if written.value is None:
                    continue
                cell = sheet.cells.setdefault((written.row - 1, written.column - 1), Cell())
                cell.number_format = written.number_format or "General"
                if written.data_type == "f":
                    cell.formula = str(written.value)
                    formulas.append(cell)
                    # A formula whose result is empty text has the type "str".
                    result = stored.cell(written.row, written.column)
                    if result.value is None and result.data_type == "n":
                        cell.value = None
            sheet.hidden_rows = {
                number - 1 for number, row in stored.row_dimensions.items() if row.hidden
            }
    # Some libraries store 0 for every formula, and ask the spreadsheet to work them out on opening.
    if is_stale and all(cell.value == 0 for cell in formulas):
        for cell in formulas:
            cell.value = None


def _add_ods_formats(document: ElementTree.Element, sheets: Mapping[str, Sheet]) -> None:
    for table in document.iter(f"{_TABLE}table"):
        if not (sheet := sheets.get(table.get(f"{_TABLE}name", ""))):
            continue
        for rows, line in _repeated(table.iter(f"{_TABLE}table-row"), "rows"):
            for columns, element in _repeated(iter(line), "columns"):
                formula = element.get(f"{_TABLE}formula", "")
                kind = element.get(f"{_OFFICE}value-type")
                if not (formula or kind):
                    continue
                height = int(element.get(f"{_TABLE}number-rows-spanned", 1))
                width = int(element.get(f"{_TABLE}number-columns-spanned", 1))
                shown = "".join(
                    text for part in element if part.tag.endswith("}p") for text in part.itertext()
                )
                for row, column in product(rows, columns):
                    cell = sheet.cells.setdefault((row, column), Cell())
                    cell.formula = formula
                    cell.number_format = _format_behind(shown, cell.value, kind == "percentage")
                    if not kind and not len(element):
                        cell.value = None
                    if height * width > 1:
                        sheet.merges[row, column] = (row + height - 1, column + width - 1)
                    if line.get(f"{_TABLE}visibility", "visible") != "visible":
                        sheet.hidden_rows.add(row)


def _repeated(
    elements: Iterator[ElementTree.Element], axis: str
) -> Iterator[tuple[range, ElementTree.Element]]:
    """Yield each element of an .ods table with the rows or columns that it stands for."""
    start = 0
    for element in elements:
        stop = start + int(element.get(f"{_TABLE}number-{axis}-repeated", 1))
        yield range(start, stop), element
        start = stop


def _format_behind(shown: str, value: Any, is_percentage: bool) -> str:
    """Return the number format that explains an .ods cell's text, in whatever locale it is."""
    numbers = re.findall(r"\d+", shown)
    if isinstance(value, date):
        if len(re.findall(r"\d+|[^\W\d]+", shown)) != 2 or ":" in shown:
            return "General"
        years = (f"{value.year}", f"{value.year % 100:02}")
        return "mmm yyyy" if numbers and numbers[-1] in years else "d mmm"
    if not isinstance(value, int | float):
        return {1: "[h]:mm", 2: "[h]:mm:ss"}.get(shown.count(":"), "") if "M" not in shown else ""
    if "/" in shown and len(numbers) > 1:
        return f"# ?/{numbers[-1]}"
    size, unit = (abs(value) * 100, "%") if is_percentage else (abs(value), "")
    currency = "".join(re.findall("[$€£¥₹]", shown))
    for places in (0, len(numbers[-1])) if numbers else ():
        if abs(size * 10**places - int("".join(numbers))) <= 0.500001:
            return f"{currency}0.{'0' * places}{unit}"
    return f"General{unit}"
