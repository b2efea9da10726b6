"""Turns bytes into text, in the encoding that charset-normalizer finds. No Django."""

import codecs
import re
from collections.abc import Iterable
from functools import partial
from io import SEEK_CUR, BytesIO
from itertools import chain, filterfalse, pairwise
from typing import BinaryIO

from annotation.errors import Refusal

# Left free to choose among all encodings, the library garbles short files.
_CANDIDATES = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Without a byte-order mark these are valid UTF-8 too, so only the zeros among their first bytes tell them apart.
_UNMARKED = {b"\1\0\1\0": "utf-16-le", b"\0\1\0\1": "utf-16-be", b"\1\0\0\0": "utf-32-le", b"\0\0\0\1": "utf-32-be"}
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")
# A UTF-8 character as it looks in Windows-1252, such as Ã© for é.
_TAIL = f"[{bytes(range(0x80, 0xC0)).decode('cp1252', 'replace')}]"
_GARBLED = re.compile(f"[Â-ð](?:(?<=[Â-ß]){_TAIL}|(?<=[à-ï]){_TAIL}{{2}}|{_TAIL}{{3}})")
# What looks the same, but is a word's last letter and punctuation, such as Fuß“ or CAFÉ’s.
_MARK = "[\xa0…‘’“”«»‹›–—´•·†®™©°¹²³]"
_WORD_END = re.compile(f"(?<![a-z])[Ä-ÍÑ-Þ]{_MARK}|ß{_MARK}|[àáã-ï]{_MARK}{{2}}|×[¼-¾]")
_ACCENT = r"[^\0-\x7f\x85\x91-\x97\xa0\xab\xbb]"
_ACCENTS = re.compile(
    rf"{_ACCENT}{{6,}}|(?<![A-Za-z])(?:{_ACCENT}{{2,5}}+ ){{1,9}}{_ACCENT}{{3,}}+(?![A-Za-z])".encode()
)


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

    if unmarked := _UNMARKED.get(bytes(map(bool, stream.read(4)))):
        return unmarked
    stream.seek(0)
    # Given no chunk to judge by looks, which mislead in short texts, the library takes the first encoding that fits.
    match = from_bytes(sample := _read_sample(stream), cp_isolation=_CANDIDATES, steps=1, chunk_size=0).best()
    encoding = codecs.lookup(match.encoding).name if match else None
    if encoding and not (encoding == "cp1252" and _is_another_script(sample)):
        stream.seek(0)
        # Text of mixed encodings is read as UTF-8, so that it is refused at the line that is not.
        mixed = encoding == "cp1252" and _is_partly_utf8(iter(partial(stream.read, 1 << 18), b""))
        return "utf-8" if mixed else encoding
    stream.seek(0)
    line = next((number for number, text in enumerate(stream, 1) if text.decode(errors="ignore").encode() != text), 1)
    raise Undecodable(
        f"{name}, line {line}: the text is neither UTF-8 nor Windows-1252. "
        "Save the file again as UTF-8 (in Excel, “CSV UTF-8”)."
    )


def _read_sample(stream: BinaryIO) -> bytes:
    """The first block that is not ASCII, since the library holds all that it is given in memory, twice over."""
    stream.seek(-len(_find_block(stream, 1 << 18)), SEEK_CUR)  # long strides first, for speed
    sample = bytearray(_find_block(stream, 512))
    # The library rules out an encoding if the sample stops inside one of its characters.
    while not sample[-2:].isascii() and (more := stream.read(4)):
        sample += more
    return bytes(sample)


def _find_block(stream: BinaryIO, size: int) -> bytes:
    return next(filterfalse(bytes.isascii, iter(partial(stream.read, size), b"")), b"")


def _is_partly_utf8(chunks: Iterable[bytes]) -> bool:
    """Whether Windows-1252 would garble some of this text. It gives nearly any bytes a reading, so it does not fail."""
    overlapping = (before[-3:] + chunk for before, chunk in pairwise(chain([b""], chunks)))
    texts = (chunk.decode("cp1252", "replace") for chunk in overlapping if not chunk.isascii())
    return any(not _WORD_END.match(text, found.start()) for text in texts for found in _GARBLED.finditer(text))


def _is_another_script(sample: bytes) -> bool:
    """Cyrillic, Greek, Chinese or Japanese come out as a long run of accents, or as words of nothing else."""
    return any(len(set(run) - set(b" ")) > 3 for run in _ACCENTS.findall(sample))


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
