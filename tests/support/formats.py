"""Writing a pandas frame in each format that the commands read."""

import struct
import zipfile
from types import SimpleNamespace

import pandas as pd
import xlwt

from metricframe.model.fitted import InputColumns


def write(frame, path):
    match path.suffix:
        case ".csv":
            frame.to_csv(path, index=False)
        case ".tsv" | ".tab":
            frame.to_csv(path, index=False, sep="\t")
        case ".txt":
            frame.to_csv(path, index=False, sep=" ", na_rep="NA")
        case ".parquet" | ".pq":
            frame.to_parquet(path)
        case ".ods":
            frame.to_excel(path, index=False, engine="odf")
        case ".xlsx" | ".xlsm":
            with open(path, "wb") as file:
                frame.to_excel(file, index=False, engine="xlsxwriter")
        case ".xls":
            _xls(frame, path)
        case ".xlsb":
            _xlsb(frame, path)
        case ".arff":
            _arff(frame, path)
    return path


def _rows(frame):
    return [list(frame.columns), *frame.to_numpy(object).tolist()]


def _xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for number, row in enumerate(_rows(frame)):
        for place, cell in enumerate(row):
            sheet.write(number, place, cell)
    book.save(path)


def _arff(frame, path):
    lines = ["% A comment", "@relation 'a table'"]
    for name, column in frame.items():
        numeric = pd.api.types.is_numeric_dtype(column)
        lines.append(
            f"@attribute {name} " + ("numeric" if numeric else f"{{{','.join(column.unique())}}}")
        )
    path.write_text("\n".join([*lines, "@data", frame.to_csv(index=False, header=False)]), "utf-8")


def _xlsb(frame, path):
    """No library writes this format, so these are its fewest records, by their numbers."""

    def record(number, body=b""):
        kind = [number] if number < 128 else [number % 128 + 128, number // 128]
        return bytes([*kind, len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    book = (
        record(131)
        + record(143)
        + record(156, struct.pack("<II", 0, 1) + text("rId1") + text("data"))
    )
    book += record(144) + record(132)
    sheet = record(129) + record(148, struct.pack("<4I", 0, len(frame), 0, frame.shape[1] - 1))
    sheet += record(145)
    for number, row in enumerate(_rows(frame)):
        sheet += record(0, struct.pack("<I13x", number))
        for place, cell in enumerate(row):
            kind, value = (6, text(cell)) if isinstance(cell, str) else (5, struct.pack("<d", cell))
            sheet += record(kind, struct.pack("<II", place, 0) + value)
    link = '<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin"/></Relationships>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.bin", book)
        archive.writestr("xl/_rels/workbook.bin.rels", link)
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(146) + record(130))


def fitted(data):
    """As much of a model of this data set as reading another file needs."""
    count = data.X.shape[1] if data.schema is None else len(data.names)
    columns = InputColumns(count, data.names, data.schema, data.description)
    return SimpleNamespace(model_=SimpleNamespace(columns=columns))
