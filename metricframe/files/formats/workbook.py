"""Excel's and OpenDocument's workbooks."""

import zipfile
from pathlib import Path
from typing import Any

import polars as pl

from metricframe.files.formats.grid import BYTES_PER_VALUE, build_table
from metricframe.files.inputs import MEMORY_PER_BYTE, check_fits, check_input
from metricframe.files.tables import Reading, Table
from metricframe.kernel import DataError, unknown


def read_workbook(path: Path, reading: Reading) -> Table:
    """Read the table on the named sheet, or else on the largest that is visible."""
    has_merges = path.suffix.lower() != ".ods"  # The reader cannot list those of OpenDocument.
    sheets = [sheet for sheet in _load_sheets(path, reading.sheet, has_merges) if sheet.width]
    if not sheets:
        raise DataError(f"{path} is empty.")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    last_row, last_column = sheet.end
    check_fits(path, BYTES_PER_VALUE * last_row * last_column)
    notices = []
    if len(sheets) > 1:
        notices.append(f"Read the sheet {sheet.name!r} of {path}; --sheet selects another.")
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
            row[left] = rows[top][left]  # A merged cell applies to each of its rows.
    columns = list(zip(*rows, strict=True))
    texts = pl.DataFrame([pl.Series(map(_to_string, cells), dtype=pl.String) for cells in columns])
    numbers = pl.DataFrame(
        [pl.Series(map(_to_number, cells), dtype=pl.Float64) for cells in columns]
    )
    return build_table(path, texts, reading, notices, numbers)


def _load_sheets(path: Path, name: str | None, has_merges: bool) -> list[Any]:
    """Load the sheet called `name`, or else all visible sheets."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    size = check_input(path)
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
        check_fits(path, MEMORY_PER_BYTE * size)
        with CalamineWorkbook.from_path(path) as book:
            if name is not None and name not in book.sheet_names:
                raise unknown(f"sheet of {path}", name, book.sheet_names)
            visible = [
                metadata.name
                for metadata in book.sheets_metadata
                if metadata.visible == SheetVisibleEnum.Visible
                and metadata.typ == SheetTypeEnum.WorkSheet
            ]
            names = visible if name is None else [name]
            return [book.get_sheet_by_name(each, load_merged_cells=has_merges) for each in names]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(f"{path} is damaged, locked or not a workbook ({error}).") from error


def _to_string(cell: Any) -> str | None:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) or None


def _to_number(cell: Any) -> float | None:
    return float(cell) if type(cell) in (int, float) else None
