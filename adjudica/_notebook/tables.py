"""A file as the importer reads it, as a data frame."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from adjudica._notebook.frames import attach_cautions
from annotation.chat import join_turns
from annotation.codebook.pairs import SWAPPED
from annotation.errors import Refusal
from annotation.importing.doubts import Doubts
from annotation.importing.layout import LabelColumns, Layout
from annotation.importing.options import SIDES, ImportOptions, check_roles, read_flags, split_pairs
from annotation.importing.roles import CellFault, NestedCell, Reply, RoleReader
from annotation.importing.sources import open_table
from annotation.messages import Message
from annotation.reasoning import REASONING
from annotation.tables import Cell
from annotation.tables.nested import parse_nested

Pairs = Mapping[str, str | Sequence[str]] | Sequence[str] | str
"""`{"response": "output.text"}`, or as the command spells it: `"response=output.text"`, or a list of those."""
_EMPTY_LIST = "A rater's empty lists, read as not coded; where one means “none of these”, name no rater for the column"


def read_table(
    path: str | PathLike[str],
    *,
    column: Pairs = (),
    set: Pairs = (),
    coder: Pairs = (),
    mapper: Pairs = (),
    swapped: Pairs = (),
    final: str | None = None,
    attribute: Sequence[str] | str = (),
    across: Pairs = (),
    records: str | None = None,
    missing: Sequence[str] | str = (),
    sheet: str | None = None,
    encoding: str | None = None,
    reasoning_apart: bool = False,
    verbatim: bool = False,
    empty_is_no_answer: bool = False,
) -> pd.DataFrame:
    """The file's rows, with the options of `adjudica import`. A cell is text, a nested value, or None if it is empty.

    Columns keep their names. Each role or rater that an option names gets a column too, called after it.
    The prompt and the response are what raters would be given. Rows are read as pairs once an option names a side or
    `swapped`, whose column is called `NAME:BA`.
    """
    pairs = {"column": column, "set": set, "coder": coder, "mapper": mapper, "swapped": swapped}
    pairs |= {"across": across, "label": ()}
    plain = {"final": final, "records": records, "sheet": None if sheet is None else str(sheet), "encoding": encoding}
    lists = {"attribute": _list_texts(attribute), "missing": _list_texts(missing)}
    switches = {"reasoning_apart": reasoning_apart, "verbatim": verbatim, "empty_is_no_answer": empty_is_no_answer}
    spelled = {flag: _spell_pairs(given, "," if flag == "across" else "+") for flag, given in pairs.items()}
    options = read_flags(split_pairs(spelled) | plain | lists | switches, "`{}`")
    check_roles(options)
    frame, cautions = _read_frame(Path(path), options)
    return attach_cautions(frame, cautions, stacklevel=3)


def _list_texts(given: Sequence[str] | str) -> list[str]:
    return list(map(str, given)) if isinstance(given, list | tuple | set | frozenset) else [str(given)]


def _spell_pairs(given: Pairs, joiner: str) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{name}={joiner.join(_list_texts(value))}" for name, value in given.items()]
    return _list_texts(given)


def _read_frame(path: Path, options: ImportOptions) -> tuple[pd.DataFrame, list[str]]:
    layout = Layout(open_table((path, path.name), options), options)
    if faults := [*layout.option_faults, *layout.side_faults]:
        raise Refusal(Message("\n").join(faults))
    for labels in layout.labels:
        if (name := _name_column(labels)) in layout.table.columns and not (labels.whole and labels.whole.name == name):
            raise Refusal(f"{path.name} has a column {name!r} already. Give that rater another name.")
    table, roles = layout.table, RoleReader(layout, options)
    doubts, rows, remarks = Doubts(layout, roles), [], Counter[str]()
    kept = [(index, name) for index, name in enumerate(table.columns) if name not in table.counters]
    for line, cells in table.rows():
        doubts.watch(line, cells)
        try:
            reply = roles.read_reply(cells)
            rows.append({name: cells[index] for index, name in kept} | dict(_read_roles(layout, roles, cells, reply)))
        except NestedCell as fault:
            raise Refusal(f"{table.where(line)}: ", fault.message, " ", layout.name_path(fault.role)) from None
        except (CellFault, Refusal) as fault:
            raise Refusal(f"{table.where(line)}: ", fault.message) from None
        remarks.update(roles.take_remarks())
        remarks.update(_EMPTY_LIST for own in layout.labels if own.whole and parse_nested(own.whole.read(cells)) == [])
    doubts.finish()
    layout.check_paths(all_failed=roles.failures == len(rows))
    cautions = [*table.notices, *layout.notices, *doubts.list_notices(), *doubts.list_hints()]
    frame = pd.DataFrame(rows, dtype=object)
    return frame.where(frame.notna(), None), [
        *map(str, cautions),
        *(f"{remark} ({count:,})." for remark, count in remarks.items()),
    ]


def _name_column(labels: LabelColumns) -> str:
    """As a wide export does, in which a mapper's own column is of both orders."""
    own = f"{labels.name}:{labels.order}"
    return own if labels.order == SWAPPED or (labels.whole and labels.whole.name == own) else str(labels.name)


def _read_roles(layout: Layout, roles: RoleReader, cells: list[Cell], reply: Reply) -> Iterator[tuple[str, Any]]:
    named = {*layout.options.columns, *layout.constants}
    sides = dict(zip(SIDES, roles.read_sides(cells, reply.failure)[1], strict=True)) if layout.has_sides else {}
    replies = {"": reply} | sides
    for role in (*layout.roles, *layout.constants):
        name = role if role in named else layout.roles[role][0].name
        if role == "prompt" or (sides and role in ("prompt_a", "prompt_b")):
            yield name, join_turns(roles.read_prompt(roles.read_cells(role, cells))) or None
        elif role.startswith("response"):
            yield name, replies[role.removeprefix("response")].text or None
        elif role in named:
            given = roles.read_cells(role, cells)
            yield name, (given[0] if len(given) == 1 else roles.read_key(role, cells)) or None
    if (turns := sides.get("_a", reply).turns) and "prompt" not in roles.given:
        yield "prompt", join_turns(turns)
    if reply.reasoning:
        yield from roles.add_reasoning(reply, cells).items()
    yield from ((REASONING + side, own.reasoning) for side, own in sides.items() if own.reasoning)
    yield from ((f"generation_failed{side}", "true") for side, own in replies.items() if own.failure)
    for labels in layout.labels:
        label = labels.whole.read(cells) if labels.whole else None
        listed = parse_nested(label)
        yield (
            _name_column(labels),
            listed[0] if isinstance(listed, list) and len(listed) == 1 else (label if listed else None),
        )
