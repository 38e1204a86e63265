"""The objects of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.json

from streamnb.engine.documents import parse_object, plain_objects
from streamnb.engine.parsed import Objects, Parsed
from streamnb.engine.records import MAX_RECORD_BYTES, at_lines
from streamnb.errors import InputError
from streamnb.io.arrow import Array
from streamnb.io.tables.grid_cells import GridCells
from streamnb.io.text_file import Block, TextFile

# The start of an array of objects, which may stand inside a wrapper.
ARRAY = re.compile(r'\s*(?:\{(?:[^{}\[\]]|\{[^{}]*\})*"\s*:\s*)?\[\s*(?=\{|\]\s*\Z)')

_ARROW_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_ANOTHER_ARRAY = re.compile(r"\[\s*\{")
_BETWEEN = re.compile(r"[\s,\ufeff]*(?:```\w*\s*)?")
_find_end = json.JSONDecoder(parse_int=str, strict=False).raw_decode


def json_lines(file: TextFile, by_column: bool = True) -> Iterator[Parsed]:
    """A block of flat objects whose fields keep their types is read by column."""
    for block in file.blocks():
        numbers = block.numbers.tolist()
        columns = _columns(block) if by_column and not block.faults else None
        if columns:
            yield GridCells(at_lines(file.name, numbers), columns)
        else:
            lines = zip(numbers, block.data.split(b"\n"), strict=False)
            rows = [(n, line, block.faults.get(n)) for n, line in lines if line.strip()]
            yield _objects(file.name, rows)


def _columns(block: Block) -> dict[str, Array] | None:
    """The types are those of the first rows, since Arrow would take some text for dates."""
    first = plain_objects(block.data.split(b"\n", 20)[:-1], MAX_RECORD_BYTES) or []
    types = {name: type(v) for row in first for name, v in row.items() if v is not None}
    if not (types and _ARROW_TYPES.keys() >= {*types.values()}):
        return None
    schema = pa.schema({name: _ARROW_TYPES[kind] for name, kind in types.items()})
    try:
        table = pa.json.read_json(
            pa.py_buffer(block.data),
            pa.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except (pa.ArrowException, UnicodeError):
        return None
    is_whole = len(table) == len(block.numbers)
    return {name: table[name].chunk(0) for name in types} if is_whole else None


def json_values(file: TextFile, arrays: re.Pattern[str] | None = None) -> Iterator[Objects]:
    """The items of an array, or objects one after another, without holding the whole file.

    Given the opening of several `arrays`, it reads those, and passes over all else.
    """
    cursor, rows = _Cursor(file), list[tuple[int, bytes, str | None]]()
    in_array = cursor.find(arrays) if arrays else cursor.take(ARRAY)
    while (first := cursor.peek()) or in_array:
        if in_array and first == "]":
            line = cursor.line
            if not (in_array := cursor.find(arrays or _ANOTHER_ARRAY)):
                break
            if not arrays:
                raise InputError(f"{file.name}, line {line}: more objects follow the array")
            continue
        line, pieces, value = cursor.line, cursor.pieces_read, cursor.value()
        rows.append((line, value, file.fault(value)))
        if cursor.pieces_read > pieces:
            yield _objects(file.name, rows)
            rows = []
    yield _objects(file.name, rows)


def _objects(name: str, rows: list[tuple[int, bytes, str | None]]) -> Objects:
    """From each row's line, its JSON, and any fault."""
    parsed = Objects(at_lines(name, [line for line, _, _ in rows]), [])
    parsed.causes = {i: fault for i, (_, _, fault) in enumerate(rows) if fault}
    values = [value for _, value, _ in rows]
    plain = None if parsed.causes else plain_objects(values, MAX_RECORD_BYTES)
    documents = plain or parsed.each(parse_object, values)
    parsed.documents = [document or {} for document in documents]
    return parsed


class _Cursor:
    """A place in a file, and the piece of text round it."""

    def __init__(self, file: TextFile) -> None:
        self._name, self._pieces = file.name, filter(None, file.pieces())
        self._text, self._at, self.line, self.pieces_read = "", 0, 1, 0
        self.peek()

    def peek(self) -> str:
        """The first character of the next value, or nothing at the file's end."""
        while self.take(_BETWEEN) and self._at == len(self._text) and self._read_on():
            pass
        return self._text[self._at : self._at + 1]

    def take(self, pattern: re.Pattern[str]) -> bool:
        if found := pattern.match(self._text, self._at):
            self._move(found.end())
        return bool(found)

    def find(self, pattern: re.Pattern[str]) -> bool:
        while not (found := pattern.search(self._text, self._at)):
            self._move(max(self._at, len(self._text) - 100))
            if not self._read_on():
                self._move(len(self._text))
                return False
        self._move(found.end())
        return True

    def value(self) -> bytes:
        while True:
            try:
                start, end = self._at, _find_end(self._text, self._at)[1]
            except (ValueError, RecursionError):
                if len(self._text) - self._at > MAX_RECORD_BYTES or not self._read_on():
                    cause = "broken or overlong JSON"
                    raise InputError(f"{self._name}, line {self.line}: {cause}") from None
            else:
                self._move(end)
                return self._text[start:end].encode(errors="surrogateescape")

    def _move(self, to: int) -> None:
        self.line, self._at = self.line + self._text.count("\n", self._at, to), to

    def _read_on(self) -> bool:
        more = next(self._pieces, b"").decode(errors="surrogateescape")
        self._text, self._at = self._text[self._at :] + more, 0
        self.pieces_read += 1
        return bool(more)
