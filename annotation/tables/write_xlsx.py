"""Writes a one-sheet workbook. Written directly, because openpyxl stamps the time and cuts long cells unasked."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from shutil import copyfileobj
from typing import IO, Any, BinaryIO
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from openpyxl.utils import get_column_letter

from annotation.errors import Refusal
from annotation.tables import limits
from annotation.tables.values import is_number, spell_value

# What XML cannot hold or would alter, and an underscore that would be mistaken for the start of an escape.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_PARTS = {
    "[Content_Types].xml": (
        f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>'
        f'<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_TYPE}.worksheet+xml"/>'
        f'<Override PartName="/xl/styles.xml" ContentType="{_TYPE}.styles+xml"/></Types>'
    ),
    "_rels/.rels": (
        f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{_LINKS}/officeDocument" Target="xl/workbook.xml"/></Relationships>'
    ),
    "xl/workbook.xml": (
        f'<workbook xmlns="{_MAIN}" xmlns:r="{_LINKS}">'
        '<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>'
    ),
    "xl/_rels/workbook.xml.rels": (
        f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
        f'<Relationship Id="rId1" Type="{_LINKS}/worksheet" Target="worksheets/sheet1.xml"/>'
        f'<Relationship Id="rId2" Type="{_LINKS}/styles" Target="styles.xml"/></Relationships>'
    ),
    # Style 1 is the Text format (49), so a cell stays text even after someone edits it.
    "xl/styles.xml": (
        f'<styleSheet xmlns="{_MAIN}"><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>'
        '<fills count="2"><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills><borders count="1"><border/></borders>'
        '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
        '<cellXfs count="2"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>'
        '<xf numFmtId="49" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>'
        '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    ),
}
_REMEDY = "Export as .csv, .jsonl or .parquet instead."


def write_xlsx(
    stream: BinaryIO, sheet: IO[bytes], name: str, columns: Sequence[str], rows: Iterable[list[Any]]
) -> None:
    # The sheet waits on disk so that its size is known: only then is ZIP64, which some programs reject, avoidable.
    with ZipFile(stream, "w") as archive:
        sheet.write(f'{_DECLARATION}<worksheet xmlns="{_MAIN}"><sheetData>'.encode())
        for number, values in enumerate(chain([list(columns)], rows), 1):
            sheet.write(_render_row(name, number, columns, values).encode())
        sheet.write(b"</sheetData></worksheet>")
        for part, content in _PARTS.items():
            archive.writestr(_describe_part(part), _DECLARATION + content)
        entry = _describe_part("xl/worksheets/sheet1.xml")
        entry.file_size = sheet.tell()
        sheet.seek(0)
        with archive.open(entry, "w") as target:
            copyfileobj(sheet, target)


def _describe_part(part: str) -> ZipInfo:
    entry = ZipInfo(part)  # dated 1980, whenever it is written
    entry.compress_type, entry.create_system = ZIP_DEFLATED, 0
    return entry


def _render_row(name: str, number: int, columns: Sequence[str], values: list[Any]) -> str:
    if number > limits.WORKBOOK_ROWS:
        raise Refusal(f"{name}: a sheet holds at most {limits.WORKBOOK_ROWS:,} rows. {_REMEDY}")
    cells = []
    for position, value in enumerate(values):
        reference, text = f"{get_column_letter(position + 1)}{number}", spell_value(value)
        # Excel counts an emoji as two characters.
        if (length := len(text.encode("utf-16-le")) // 2) > limits.WORKBOOK_CELL_CHARACTERS:
            raise Refusal(
                f"{name}, row {number}, column {columns[position]!r}: the text has {length:,} characters, "
                f"and an Excel cell holds {limits.WORKBOOK_CELL_CHARACTERS:,}. {_REMEDY}"
            )
        if is_number(value) and (isinstance(value, float) or abs(value) < 10**15):  # Excel keeps 15 digits
            cells.append(f'<c r="{reference}"><v>{text}</v></c>')
        elif text:
            safe = escape(_UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
            cells.append(f'<c r="{reference}" s="1" t="inlineStr"><is><t xml:space="preserve">{safe}</t></is></c>')
    return f'<row r="{number}">{"".join(cells)}</row>'
