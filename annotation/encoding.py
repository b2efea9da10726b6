"""Turns bytes into text, in the encoding that charset-normalizer finds. No Django."""

import codecs
import math
import re
from io import BytesIO
from typing import BinaryIO

from annotation.errors import Refusal

# Left free to choose among all encodings, or between these two groups, the library garbles short files.
_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_32", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
# A byte-order mark, or else the first characters, if they have the zero bytes of a wide encoding.
_WIDE_START = re.compile(rb"\xff\xfe(\0\0)?|\xfe\xff|(?=.?\0)....", re.DOTALL)
# With a little before it, and up to the end of its line or, in a long line, of a character.
_FIRST_ACCENT = re.compile(rb"[\0-\x7f]{0,16}+[\x80-\xff][^\r\n]{0,1000}[\x80-\xbf]{0,3}")
# Windows-1252 gives nearly any bytes a reading. Above this measure of the library's, it is not language;
# but a few symbols in a short line score as high.
_MOST_CHAOS, _FEWEST_TO_JUDGE = 0.4, 6
_CHUNK = 1 << 16
_RESAVE = "Save the file again as UTF-8 (in Excel, “CSV UTF-8”)."
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")


class Undecodable(Refusal):
    """A refusal that naming the encoding may lift, where there is a way to name it."""


def decode_text(data: bytes, name: str) -> str:
    encoding = guess_encoding(BytesIO(data), name)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding).count("\n") + 1
        raise refuse_character(f"{name}, line {line}", encoding) from error


def guess_encoding(stream: BinaryIO, name: str) -> str:
    from charset_normalizer import from_bytes

    sample, candidates = _take_sample(stream)
    matches = from_bytes(sample, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False)
    # The library ranks by looks, but bytes are hardly ever UTF-8 by chance, and swapped Latin passes for Chinese.
    best = min(matches, key=lambda match: (match.encoding != "utf_8", str(match)[:1] > "\xff"), default=None)
    can_judge = sum(byte > 0x7F for byte in sample) >= _FEWEST_TO_JUDGE
    if best is None or (best.encoding == "cp1252" and best.chaos > _MOST_CHAOS and can_judge):
        stream.seek(0)
        line = next((number for number, text in enumerate(stream, 1) if not text.isascii()), 1)
        raise Undecodable(f"{name}, line {line}: the text is neither UTF-8 nor Windows-1252. {_RESAVE}")
    return codecs.lookup(best.encoding).name


def _take_sample(stream: BinaryIO) -> tuple[bytes, list[str]]:
    """The part of a file of any size that tells encodings apart, and the encodings to try on it."""
    chunk = stream.read(_CHUNK)
    if start := _WIDE_START.match(chunk):
        return start[0], _WIDE
    while chunk and chunk.isascii():
        chunk = stream.read(_CHUNK)
    found = _FIRST_ACCENT.search(chunk + stream.read(_CHUNK))
    return found[0] if found else b"", _NARROW


def find_encoding(name: str) -> str:
    """Python's name for the encoding that a user named."""
    try:
        if (encoding := codecs.lookup(name).name) not in _NOT_FOR_FILES and "a".encode(encoding):
            return encoding.removesuffix("-sig")
    except (LookupError, ValueError):
        pass
    raise Refusal(f"There is no encoding {name[:80]!r}. Give a name such as utf-8, cp1250, mac-roman or shift-jis.")


def name_encoding(encoding: str) -> str:
    return encoding.upper().replace("_", "-").replace("CP125", "Windows-125")


def refuse_character(where: str, encoding: str) -> Undecodable:
    return Undecodable(
        f"{where}: the file is {name_encoding(encoding)}, but a character here is damaged or in another encoding. "
        "Retype it, and save the file as UTF-8."
    )
