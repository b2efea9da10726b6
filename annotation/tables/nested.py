"""Values inside values: a cell that spells a list or a record, and the paths that reach into one."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from annotation.errors import Refusal
from annotation.matching import find_spelling, fold_name
from annotation.tables import limits
from annotation.tables.cells import Cell, Remarks, make_cells

_OPENING = re.compile(r"""\s*+(?:b?["'][\[{]|[\[{(]|```|[\w.]{1,40}+[(=])""")
_FENCED = re.compile(r"```(?:json|python)?(.*)```", re.DOTALL)
_KEYWORD = re.compile(r"\w+=")
_STRING = r"""'(?:[^'\\]|\\.)*+'?+|"(?:[^"\\]|\\.)*+"?+"""
# NumPy prints an array with no commas, and Python would take ['a' 'b'] for ['ab'].
_VALUE_END = re.compile(rf"""({_STRING}|[\]}})]|[\w.]++)(\s++(?=['"\[{{<\w-]))?""", re.DOTALL)
# Python prints an enum as <Role.USER: 'user'>, and pandas a missing value as <NA>.
_ANGLED = re.compile(rf"({_STRING})|<(?:[\w.]{{1,80}}: )?('\w{{1,80}}'|\w{{1,9}})>", re.DOTALL)
_BRACKET = re.compile(rf"{_STRING}|([\[{{(])|([\]}})])", re.DOTALL)
_CONSTANTS = {"true": True, "false": False, **dict.fromkeys(("null", "nan", "na"))}
_POSITION = re.compile(r"-?[0-9]{1,9}")


def parse_nested(cell: Cell) -> Cell:
    """The list or record that a text spells, as JSON or as Python, NumPy or R print it. Any other cell is as it was."""
    return _parse(cell) if isinstance(cell, str) and _OPENING.match(cell) else cell


def may_nest(text: str) -> bool:
    return _OPENING.match(text) is not None


@lru_cache(maxsize=4)  # several paths may lead into one cell
def _parse(text: str) -> Cell:
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, Refusal):
        bare = fenced[1].strip() if (fenced := _FENCED.fullmatch(text.strip())) else text.strip()
        try:
            value = json.loads(bare, strict=False)
        except ValueError:
            value = _parse_printed(bare)
        [cell] = make_cells([value], str, 0, Remarks())
        # What is saved as text twice has quotes around it.
        if isinstance(cell := parse_nested(cell), list | dict):
            return cell
    return text


def _parse_printed(text: str) -> Any:
    source = _VALUE_END.sub(_separate, _ANGLED.sub(lambda found: found[1] or found[2], text))
    with warnings.catch_warnings(action="ignore"):
        # pydantic prints a model as a=1 b=2.
        return _evaluate(ast.parse(f"Row({source})" if _KEYWORD.match(text) else source, mode="eval").body)


def _separate(found: re.Match[str]) -> str:
    return found[1].replace("\n", r"\n").replace("\r", r"\r") + ("," if found[2] else "")


def _evaluate(node: ast.expr | None) -> Any:
    """As `ast.literal_eval`, and also calls, which are not run: array([...]), c(...) and Row(key=...)."""
    match node:
        case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts) | ast.Call(ast.Name("c" | "list"), parts, []):
            return list(map(_evaluate, parts))
        case ast.Dict(keys, values):
            return {str(_evaluate(key)): _evaluate(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("array") | ast.Attribute(ast.Name("np")), [value]):
            return _evaluate(value)
        case ast.Call(ast.Name(kind), [], [_, *_] as keywords):
            record = {keyword.arg: _evaluate(keyword.value) for keyword in keywords}
            return record if kind in ("list", "Row") else {"type": kind} | record
        case ast.Name(name) if name.casefold() in _CONSTANTS:
            return _CONSTANTS[name.casefold()]
    if node is None or (constant := ast.literal_eval(node)) is Ellipsis:
        raise ValueError("part of it was left out")
    return constant


def find_closing(text: str) -> int | None:
    """Where the text's first bracket has closed, if it does."""
    depth = 0
    for found in _BRACKET.finditer(text):
        depth += bool(found[1]) - bool(found[2])
        if found[2] and not depth:
            return found.end()
    return None


def split_path(path: str) -> list[str]:
    """`choices.0.text` and `choices[0].text` are the same."""
    return re.sub(r"\[(-?\d+)\]", r".\1", path).split(".")


def follow_path(value: Cell, steps: Sequence[str]) -> tuple[Cell, int]:
    """The value where the steps end or lead nowhere, and how many of them were taken."""
    taken = 0
    while taken < len(steps):
        value = parse_nested(value)
        if isinstance(value, list) and _POSITION.fullmatch(steps[taken]):
            if not -len(value) <= int(steps[taken]) < len(value):
                break
            value, taken = value[int(steps[taken])], taken + 1
        elif isinstance(value, dict) and (found := _find_key(value, steps[taken:])):
            value, taken = value[found[0]], taken + found[1]
        else:
            break
    return value, taken


def _find_key(record: dict[str, Any], steps: Sequence[str]) -> tuple[str, int] | None:
    """A key may hold dots itself, as `gpt-4.1` does, and then takes several steps."""
    if steps[0] in record:
        return steps[0], 1
    for count in range(1, min(len(steps), limits.MAX_NESTING) + 1):
        if (key := find_spelling(".".join(steps[:count]), record, fold_name)) is not None:
            return key, count
    return None


def list_paths(value: Cell, depth: int = 8) -> Iterator[tuple[tuple[str, ...], Cell]]:
    """The value itself and those inside it, each with its steps. Of a list, only the first two and the last."""
    yield (), (value := parse_nested(value))
    if isinstance(value, list):
        value = {str(position): value[position] for position in (0, 1, -1) if -len(value) <= position < len(value)}
    for step, inner in value.items() if isinstance(value, dict) and depth else ():
        yield from (((step, *steps), found) for steps, found in list_paths(inner, depth - 1))
