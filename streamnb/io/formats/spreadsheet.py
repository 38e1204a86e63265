"""The rows of an xlsx, xls or ods file."""

import datetime
import io
from collections.abc import Iterator
from itertools import islice

from streamnb.errors import InputError
from streamnb.io.containers.streams import MAX_WHOLE_BYTES
from streamnb.io.files import File
from streamnb.io.tables.chunks import CHUNK_ROWS, Grid
from streamnb.utils.checks import spelled

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def grids(file: File) -> Iterator[Grid]:
    """The first visible sheet that holds a table: a cover sheet is passed over."""
    import python_calamine as calamine

    if file.size > MAX_WHOLE_BYTES:
        raise InputError(f"{file.name}: over {MAX_WHOLE_BYTES:,} bytes; save it as CSV")
    try:
        with file.binary() as data:
            book = calamine.load_workbook(io.BytesIO(data.read()))
        visible = calamine.SheetVisibleEnum.Visible
        shown = [each.name for each in book.sheets_metadata if each.visible == visible]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
        sheet = max(sheets, key=lambda s: (min(s.width, 2), min(s.height, 5)), default=None)
    except calamine.CalamineError as error:
        raise InputError(f"{file.name}: not a spreadsheet that can be read: {error}") from None
    rows = enumerate(sheet.iter_rows() if sheet and sheet.height else (), 1)
    while some := {number: list(map(_text, row)) for number, row in islice(rows, CHUNK_ROWS)}:
        yield Grid.of(some)


def _text(cell: object) -> str:
    return cell.isoformat() if isinstance(cell, datetime.date) else spelled(cell)
