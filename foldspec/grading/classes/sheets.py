"""A CSV file in which cells can be replaced while every other byte stays as it was."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from foldspec.support import files
from foldspec.support.errors import FoldspecError

MAX_SHEET_BYTES = 2**26
_SEPARATORS, _BOM = ",;\t|", "\ufeff"


@dataclass(frozen=True)
class Row:
    """`start` is where it starts in the sheet's text."""

    line: int
    start: int
    cells: tuple[str, ...]

    def __getitem__(self, column: int) -> str:
        """A spreadsheet may leave out the empty cells at the end."""
        return self.cells[column] if column < len(self.cells) else ""


class Sheet:
    """Its `rows` are those below the header that are not blank."""

    def __init__(self, path: Path) -> None:
        try:
            content = files.read_at_most(path, MAX_SHEET_BYTES + 1)
        except OSError as error:
            raise FoldspecError(f"{path} cannot be read: {error.strerror}") from None
        if len(content) > MAX_SHEET_BYTES:
            raise FoldspecError(f"{path} is larger than the limit of {MAX_SHEET_BYTES >> 20} MB")
        if b"\0" in content:
            raise FoldspecError(f"{path} is a workbook or UTF-16, and no CSV file as exported. Save it as CSV UTF-8.")
        # Bytes that are not UTF-8 are written back as they came.
        self.path, self._text = path, content.decode(errors="surrogateescape")
        first = self._text.removeprefix(_BOM).lstrip().partition("\n")[0]
        self._separator = max(_SEPARATORS, key=re.sub(r'"[^"]*"', "", first).count)
        rows = [row for row in self._read() if any(row.cells)]
        if not rows:
            raise FoldspecError(f"{path} is empty")
        self.header, self.rows = rows[0].cells, rows[1:]

    def column(self, title: str) -> int | None:
        return next((place for place, each in enumerate(self.header) if each.casefold() == title.casefold()), None)

    def require_aligned(self) -> None:
        for row in self.rows:
            if any(row.cells[len(self.header) :]):
                raise FoldspecError(f"{self.path}, line {row.line} has more cells than the header; export it again")

    def with_cells(self, column: int, values: Mapping[Row, str]) -> bytes:
        separator = re.escape(self._separator)
        cell = re.compile(rf' *+(?:"(?:[^"]|"")*+")?[^{separator}\r\n]*+')
        pieces, done = [], 0
        for row in sorted(values, key=lambda row: row.start):
            start = end = row.start - 1
            for _ in range(min(column + 1, len(row.cells))):
                start, end = next(cell.finditer(self._text, end + 1)).span()
            missing, value = self._separator * (column + 1 - len(row.cells)), values[row]
            value = f'"{value}"' if self._separator in value else value
            pieces += [self._text[done : end if missing else start], missing, value]
            done = end
        return "".join([*pieces, self._text[done:]]).encode(errors="surrogateescape")

    def _read(self) -> Iterator[Row]:
        # Moodle's sheet holds each student's online text, which may be long.
        csv.field_size_limit(MAX_SHEET_BYTES)
        text = io.StringIO(self._text, newline="")
        line, start = 1, text.seek(int(self._text.startswith(_BOM)))
        reader = csv.reader(text, delimiter=self._separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield Row(line, start, tuple(cell.strip() for cell in cells))
                line, start = reader.line_num + 1, text.tell()
        except csv.Error:
            raise FoldspecError(f"{self.path}, line {line} has a misplaced quote; export it again") from None
