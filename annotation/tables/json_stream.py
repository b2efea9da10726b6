"""Parses JSON one value at a time, so that a large file never sits in memory."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from annotation.errors import Refusal
from annotation.tables import limits
from annotation.tables.cells import refuse_deep_nesting
from annotation.tables.source import CHUNK

# Byte-order marks are left between records when files are joined.
_CONTENT = re.compile(r"[^\s\ufeff\x1a]")
_LONGEST_TOKEN = len(r"\ud83d\ude00")


class JsonStream:
    """Numbers come back as the text that spelled them."""

    def __init__(self, stream: TextIO, name: str) -> None:
        self.line = 1
        self._stream, self._name = stream, name
        self._buffer, self._position = "", 0
        self._decoder = json.JSONDecoder(
            object_pairs_hook=self._build_object,
            parse_int=str,
            parse_float=str,
            parse_constant=lambda word: math.nan if word == "NaN" else word,
        )

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (found := _CONTENT.search(self._buffer, self._position)):
            self._advance(len(self._buffer))
            if not self._fill():
                return ""
        self._advance(found.start())
        return found[0]

    def read_values(self) -> Iterator[tuple[int, Any]]:
        """A file's values, each with its first line. That is one a line, until they are laid out in another way."""
        for text in self._stream:
            if not text.isspace():
                try:
                    value = self._decoder.decode(text)
                except (ValueError, RecursionError):
                    self._buffer = text
                    break
                yield self.line, value
            self.line += 1
        while self.peek():
            yield self.line, self.read_value()

    def read_items(self) -> Iterator[Any]:
        self._take("[")
        while self.peek() != "]":
            yield self.read_value()
            if self.peek() != "]":
                self._take(",")
        self._take("]")

    def read_keys(self) -> Iterator[Any]:
        """An object's keys. After each, the caller reads or skips its value."""
        self._take("{")
        while self.peek() != "}":
            key = self.read_value()
            self._take(":")
            self.peek()
            yield key
            if self.peek() != "}":
                self._take(",")
        self._take("}")

    def read_items_at(self, path: Sequence[str]) -> Iterator[Any]:
        """The items of the list that these keys lead to, if they do. The rest of the value is skipped."""
        if self.peek() != ("{" if path else "["):
            self.skip_value()
        elif not path:
            yield from self.read_items()
        else:
            for key in self.read_keys():
                if key == path[0]:
                    yield from self.read_items_at(path[1:])
                else:
                    self.skip_value()

    def skip_value(self) -> None:
        for _ in self.read_items() if self.peek() == "[" else [self.read_value()]:
            pass

    def read_array(self) -> Iterator[Any]:
        """The items of a list that is the whole file."""
        yield from self.read_items()
        if self.peek():
            raise Refusal(f"{self._where()}: more follows the end of the list. Keep one list, or one object a line.")

    def read_value(self) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._position)
            except RecursionError:
                raise refuse_deep_nesting(self._where()) from None
            except json.JSONDecodeError as error:
                ran_out = error.msg.startswith("Unterminated") or len(self._buffer) - error.pos <= _LONGEST_TOKEN
                if not (ran_out and self._fill()):
                    raise self._explain(error) from error
            else:
                self._advance(end)
                return value

    def _take(self, mark: str) -> None:
        if not (found := self.peek()):
            raise self._refuse_cut()
        if found != mark:
            raise Refusal(f"{self._where()}: not valid JSON: {found!r} stands where {mark!r} should. Correct it.")
        self._advance(self._position + 1)

    def _advance(self, position: int) -> None:
        self.line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _fill(self) -> bool:
        pending = len(self._buffer) - self._position
        if pending > limits.MAX_RECORD_CHARACTERS:
            raise Refusal(
                f"{self._where()}: one JSON value is longer than the limit of "
                f"{limits.MAX_RECORD_CHARACTERS:,} characters. Save the records as JSON Lines."
            )
        if more := self._stream.read(max(CHUNK, pending)):
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)

    def _build_object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        built = dict(pairs)
        if len(built) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise Refusal(f"{self._where()}: the key {key[:80]!r} is repeated in one object. Rename or remove one.")
        return built

    def _explain(self, error: json.JSONDecodeError) -> Refusal:
        if error.msg.startswith("Unterminated") or not self._buffer[error.pos :].strip():
            return self._refuse_cut()
        line = self.line + self._buffer.count("\n", self._position, error.pos)
        place = "" if line == self.line else f" on line {line}"
        near = self._buffer[max(self._position, error.pos - 20) : error.pos + 20]
        return Refusal(
            f"{self._where()}: not valid JSON{place} near {near!r} ({error.msg.removesuffix(' at').lower()}). "
            "Correct the record, or copy the file again if it was cut off."
        )

    def _refuse_cut(self) -> Refusal:
        return Refusal(
            f"{self._where()}: the JSON stops before it is complete, so it was probably cut off. "
            "Copy the file again, or complete its last record."
        )

    def _where(self) -> str:
        return f"{self._name}, line {self.line}"
