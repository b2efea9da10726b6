"""Reads codebook files, and words their faults for the person who wrote them."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

import tomli_w
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from annotation.codebook.fields import Label, Part
from annotation.codebook.json_schema import convert_schema
from annotation.codebook.links import Grouping, Rule
from annotation.codebook.measures import Measure, Rate
from annotation.codebook.schema import KINDS, Codebook, Panel
from annotation.encoding import decode_text
from annotation.errors import Refusal, suggest

_MAX_BYTES = 5_000_000
# tomllib's time and memory are quadratic in the parts of a dotted key. A codebook's keys have at most four.
# Strings and comments are stepped over whole, closed or not, so that no text is taken for a key or read twice.
_MOST_DOTS = 20
_PART = r"""(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"?+|'[^'\n]*+'?+)"""
_TOKEN = re.compile(
    r"""#.*|"{3}(?>[^"\\]|\\[\s\S]|"{1,2}+(?!"))*+"{0,5}|'{3}(?>[^']|'{1,2}+(?!'))*+'{0,5}"""
    rf"|{_PART}(?P<long_key>(?:[ \t]*+\.[ \t]*+{_PART}){{{_MOST_DOTS + 1}}})?"
)
_ODD_SPACE = re.compile(rf"{_TOKEN.pattern}|(?P<space>[\xa0\u2000-\u200b\u202f\u3000\ufeff])")
_PARTS: list[type[Part]] = [Codebook, *KINDS, Label, Rate, Measure, Rule, Grouping, Panel]
_KEYS = sorted({"criteria", *(key for part in _PARTS for key in part.model_fields)})
_TRUE_OR_FALSE = "this must be true or false"
_WORDS = {
    "missing": "this key is required",
    "tuple_type": "this must be a list, in [square brackets]",
    "string_type": 'this must be text, in "quotes"',
    "string_pattern_mismatch": "a key starts with a letter, and holds up to 64 letters, digits and _ . -",
    "too_short": "too few entries (a field needs two labels; other lists need one entry)",
    "model_type": "this must be a table, with keys of its own",
    "greater_than_equal": "this must be {ge:,.0f} or more",
    "less_than_equal": "this must be {le:,.0f} or less",
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "this must be a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), _TRUE_OR_FALSE),
}


def read_codebook_text(path: Path, known: Iterable[Path] = ()) -> str:
    return _convert(_read_text(path, "codebook"), path.name, known)


def decode_codebook(file: IO[bytes], name: str, known: Iterable[Path] = ()) -> str:
    """TOML source. A JSON schema is converted, with the scales and rules of the `known` codebook that it matches."""
    return _convert(_decode_text(file, name, "codebook"), name, known)


def replace_instructions(source: str, path: Path) -> str:
    """The codebook with this file as its instructions."""
    if not (instructions := _read_text(path, "instructions").strip()) or "\0" in instructions:
        raise Refusal(f"{path.name} is empty, or is not plain text. Save the instructions as a UTF-8 text file.")
    return rewrite_toml(source, parse_toml(source) | {"instructions": instructions})


def rewrite_toml(source: str, tables: dict[str, Any]) -> str:
    """These tables, under the comments at the top of `source`, which give credit."""
    comments = "".join(f"{line}\n" for line in takewhile(lambda line: line.startswith("#"), source.split("\n")))
    return comments + tomli_w.dumps(tables, multiline_strings=True)


def _convert(text: str, name: str, known: Iterable[Path]) -> str:
    if not text.lstrip().startswith("{"):  # which TOML never does
        return text
    return convert_schema(text, name, {path.stem: _read_text(path, "codebook") for path in known})


def _read_text(path: Path, kind: str) -> str:
    try:
        with path.open("rb") as file:
            return _decode_text(file, path.name, kind)
    except OSError as error:
        raise Refusal(f"Cannot read the {kind} {path}: {error.strerror}.") from error


def _decode_text(file: IO[bytes], name: str, kind: str) -> str:
    if len(data := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
        raise Refusal(f"{name} is over 5 MB, which is too large for the {kind}. Check that it is the right file.")
    return decode_text(data, name).replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(text: str, name: str = "The codebook") -> dict[str, Any]:
    try:
        _check_key_lengths(text)
        return tomllib.loads(_ODD_SPACE.sub(lambda token: " " if token["space"] else token[0], text))
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{name} is not valid TOML: {error}.{_name_stray(text)}") from error


def _name_stray(text: str) -> str:
    """Word processors put in characters that look right, and tomllib gives only their place."""
    outside = _ODD_SPACE.sub(lambda token: "\n" * token[0].count("\n"), text)
    if not (stray := re.search(r"[^\0-\x7f]", outside)):
        return ""
    line, name = outside.count("\n", 0, stray.start()) + 1, unicodedata.name(stray[0], "unknown character").lower()
    return f' Line {line} has {stray[0]!r} ({name}) outside any text. Retype it, with plain quotes (") around text.'


def _check_key_lengths(text: str) -> None:
    for token in _TOKEN.finditer(text):
        if token["long_key"]:
            line = text.count("\n", 0, token.start()) + 1
            raise ValueError(f"a key has more than {_MOST_DOTS} dots (at line {line})")


def parse_codebook(text: str, name: str = "The codebook") -> Codebook:
    try:
        codebook = Codebook.model_validate(parse_toml(text, name))
    except ValidationError as error:
        raise Refusal("\n".join([f"{name} cannot be used:", *_describe(error.errors())])) from error
    if "\\u0000" in codebook.model_dump_json():
        raise Refusal(f"{name} holds a NUL character. Remove it.")
    return codebook


def _describe(errors: list[ErrorDetails]) -> list[str]:
    outer = {error["loc"][:depth] for error in errors for depth in range(len(error["loc"]))}
    lines = []
    for error in errors:
        place = error["loc"]
        # A list is also "too short" once its faulty entries are dropped, which would only confuse.
        if place in outer:
            continue
        place = place[:-1] if place[-2:-1] == ("range",) else place
        where = " ".join(str(part + 1) if isinstance(part, int) else part for part in place)
        lines.append(f"  {where}: {_cause(error)}" if where else f"  {_cause(error)}")
    return list(dict.fromkeys(lines))


def _cause(error: ErrorDetails) -> str:
    if cause := _explain_kind(error):
        return cause
    if error["type"] == "extra_forbidden":
        key = str(error["loc"][-1])
        return "this key belongs in another section" if key in _KEYS else f"unknown key. {suggest(key, _KEYS)}"
    words = _WORDS.get(error["type"], "").format(**error.get("ctx", {}))
    return words or error["msg"].removeprefix("Value error, ")


def _explain_kind(error: ErrorDetails) -> str:
    """A field is checked as the kind that claimed it, whose faults say nothing of the other kinds."""
    place, fault = error["loc"], error["type"]
    if place == ("fields",) and fault in ("missing", "too_short"):
        return "too few entries: a codebook needs a field or a rubric"
    match place[2] if len(place) > 2 and place[0] == "fields" else None, fault:
        case "range" | "tolerance", "extra_forbidden":
            return 'this key needs scale = "interval"'
        case "range", "missing" | "too_long" | "tuple_type":
            return "this must be two numbers, such as [0, 100]"
        case "multiple", _:
            return "a field cannot be both a number and several labels" if error["input"] is True else _TRUE_OR_FALSE
        case "scale", _ if error["input"] == "ordinal":
            return "a field with several labels has no `scale`"
        case "scale", _:
            return 'this must be "nominal", "ordinal" or "interval"'
    return ""
