"""One pass over the files, which puts each row into the draft."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import cache

from pydantic_core import to_json

from annotation.codebook import NO_ANSWER, Codebook
from annotation.codebook.rubric import read_rubric
from annotation.errors import Refusal
from annotation.importing.doubts import Doubts, offer_attribute
from annotation.importing.draft import (
    DECISION,
    Arm,
    DraftAnswer,
    DraftItem,
    DraftRater,
    DraftResponse,
    ImportDraft,
    encode_json,
)
from annotation.importing.findings import FileSummary, Findings
from annotation.importing.label_layout import LabelLayout
from annotation.importing.labels import LabelReader, Roster, Spellings, refuse_obstacle, spell_label
from annotation.importing.layout import Layout
from annotation.importing.options import TAGS, ImportOptions, NamedFile, check_roles
from annotation.importing.prompts import file_under
from annotation.importing.roles import CellFault, NestedCell, Reply, RoleReader
from annotation.importing.sources import open_table
from annotation.jobs.progress import Progress
from annotation.messages import Message, Option
from annotation.tables import Cell
from annotation.tables.nested import parse_nested

_ROWS_A_REPORT = 2000
_BLANK = Message(
    "Blank responses, taken as missing; ",
    Option("--empty-is-no-answer", "ticking “A blank response is no answer”"),
    " counts them as wrong",
)
_NO_PAIR = Message(
    ", and this row names no pair. ",
    Option(
        "Name its sides with --column system_a=COL and --column system_b=COL, or with --set.",
        "Set two columns to “System A” and “System B”, or type the systems under “Same for every row”.",
    ),
)
# pandas writes a column of whole numbers with a blank in it as 1.0, 2.0.
_WHOLE = re.compile(r"(\d+)\.0")

Answers = list[tuple[DraftRater, DraftAnswer]]


class RowReader:
    def __init__(
        self, layout: Layout, roles: RoleReader, draft: ImportDraft, spellings: Spellings, roster: Roster
    ) -> None:
        self._layout, self.roles, self._draft, self._spellings = layout, roles, draft, spellings
        self._findings, self._given, self._read_key = draft.findings, roles.given, roles.read_key
        self._labels = LabelReader(layout, roles.read_key, spellings, roster, self._findings)
        self._arms: dict[int, Arm] = {}
        self._make_arm = cache(Arm)  # so that the sides share them
        steps: dict[str, Callable[[DraftItem, str, list[Cell], int], None]] = {
            "case": self._read_group,
            "split": self._read_group,
            "gold": self._read_gold,
            "prompt": self._read_prompt,
            "rubric": self._read_rubric,
        }
        self._has_sides = layout.has_sides
        if layout.on_pairs:
            steps["gold"] = self._refuse_unpaired_gold
        if self._has_sides:
            del steps["gold"]
        self._item_steps = [(role, step) for role, step in steps.items() if role in self._given]
        self._hash_item, self._hash_arm = roles.hash_cells("item", *steps), roles.hash_cells(*Arm._fields)

    def read(self, cells: list[Cell], place: int) -> None:
        try:
            if not (key := self._read_key("item", cells)):
                raise CellFault("item", "the item's id is blank. Fill it in, or remove the row.")
            item = self._draft.find_item(key, place)
            # An item's cells come again with each of its responses.
            if self._item_steps and (seen := self._hash_item(cells)) != item.row_hash:
                self._read_item(item, cells, place)
                item.row_hash = seen
            for role, attribute, column in self._layout.inherited:
                if (cell := column.read(cells)) and not (isinstance(cell, str) and cell.isspace()):
                    self._draft.fill_inherited(
                        item, attribute, parse_nested(cell) if role == TAGS else cell, place, role
                    )
            reply = self.roles.read_reply(cells)
            response = (self._read_pair if self._has_sides else self._read_response)(item, reply, cells, place)
        except NestedCell as fault:
            where = self._findings.where(place, fault.role)
            raise Refusal(f"{where}: ", fault.message, " ", self._layout.name_path(fault.role)) from None
        except CellFault as fault:
            self._findings.add_problem(fault.message, place, fault.role)
            return
        attributes = {name: cells[index] for index, name in self._layout.attributes if cells[index]}
        if reply.reasoning:
            attributes |= self.roles.add_reasoning(reply, cells)
        if attributes:
            if not response and (condition := self._read_key("condition", cells)):
                attributes = file_under(attributes, condition)
            # Most rows pass here, and this is faster than `encode_json`.
            self._draft.fill_attributes(response or item, to_json(attributes).decode())

    def _read_item(self, item: DraftItem, cells: list[Cell], place: int) -> None:
        for role, step in self._item_steps:
            try:
                step(item, role, cells, place)
            except Refusal as refusal:
                self._findings.add_problem(refusal.message, place, role)

    def _read_group(self, item: DraftItem, role: str, cells: list[Cell], place: int) -> None:
        value = self._read_key(role, cells)
        if value and not (role == "case" and value == item.key):
            self._draft.fill_item(item, role, sys.intern(value), place)

    def _read_gold(self, item: DraftItem, role: str, cells: list[Cell], place: int) -> None:
        given = self.roles.read_cells(role, cells)
        if not self._spellings.codebook.takes_gold and any(map(spell_label, given)):
            self._item_steps = [step for step in self._item_steps if step[0] != role]  # once is enough
            raise self._refuse_gold()
        if gold := self._parse_gold(cells):
            self._draft.fill_item(item, role, gold, place)

    def _parse_gold(self, cells: list[Cell]) -> str:
        for column in self._layout.roles.get("gold", ()):
            if text := column.read_obstacle(cells):
                raise refuse_obstacle(text)
        given = self.roles.read_cells("gold", cells)
        return self._spellings.read_gold(given[0] if len(given) == 1 else given)

    def _refuse_unpaired_gold(self, item: DraftItem, role: str, cells: list[Cell], place: int) -> None:
        if any(map(spell_label, self.roles.read_cells(role, cells))):
            self._item_steps = [step for step in self._item_steps if step[0] != role]  # once is enough
            keep = [
                Message(" To keep the column, ", offer_attribute(c.name), ".") for c in self._layout.roles.get(role, [])
            ]
            raise Refusal("gold says which side of a pair is better", _NO_PAIR, *keep[:1])

    def _refuse_gold(self) -> Refusal:
        layout, key = self._layout, self._spellings.codebook.primary.key
        is_named = "gold" in (*layout.options.columns, *layout.constants)
        return Refusal(
            f"gold is one label out of a list, and {key!r} is not that, so this study has none. For people's values, ",
            Option("give --final COL", "set their column to “Final labels”"),
            "" if is_named else Message("; to keep the column, ", offer_attribute(layout.roles["gold"][0].name)),
            ".",
        )

    def _read_prompt(self, item: DraftItem, role: str, cells: list[Cell], place: int) -> None:
        given = self.roles.read_cells(role, cells)
        if turns := self.roles.read_prompt(given):
            self._draft.fill_turns(item, encode_json(turns), place)

    def _read_rubric(self, item: DraftItem, role: str, cells: list[Cell], place: int) -> None:
        """Several columns, joined by +, may each hold some of the criteria."""
        given = [parse_nested(cell) for cell in self.roles.read_cells(role, cells) if spell_label(cell)]
        if criteria := [each for part in given for each in (part if isinstance(part, list) else [part])]:
            self._draft.fill_rubric(item, encode_json(read_rubric(criteria)), place)

    def _read_response(self, item: DraftItem, reply: Reply, cells: list[Cell], place: int) -> DraftResponse | None:
        """None for a row that is an item alone."""
        text, failure, arm = reply.text, reply.failure, self._read_arm(cells)
        answers = self._read_answers(cells, place)
        if answers and self._layout.on_pairs:
            raise CellFault(answers[0][0].role, "in this study a label is a verdict on a pair", _NO_PAIR)
        if "response" in self._given and not text and not failure:
            self._findings.add_notice(_BLANK, self._findings.where(place))
        self._pass_remarks(place)
        if reply.turns and "prompt" not in self._given:
            self._draft.fill_turns(item, encode_json(reply.turns), place)
        named = bool(text or failure or answers or arm.system)
        response = self._draft.find_response(item, arm, place) if named or self._layout.on_prompts else None
        if response is None:
            return None
        if text or failure:
            self._draft.fill_answer(response, text, failure, place)
        self._add_answers(response, answers, bool(failure), cells, place)
        return response if named else None

    def _read_pair(self, item: DraftItem, reply: Reply, cells: list[Cell], place: int) -> DraftResponse:
        draft, arm, sides = self._draft, self._read_arm(cells), []
        systems, replies = self.roles.read_sides(cells, reply.failure)
        self._pass_remarks(place)
        if replies[0].turns:
            draft.fill_turns(item, encode_json(replies[0].turns), place)
        for reader, system, own in zip(self.roles.sides, systems, replies, strict=True):
            sides.append(side := draft.find_response(item, self._make_arm(system, *arm[1:]), place))
            if own.text or own.failure:
                draft.fill_answer(side, own.text, own.failure, place, reader.response)
            if own.reasoning:
                draft.fill_attributes(side, encode_json(reader.add_reasoning(own, cells)))
        pair = draft.find_pair(sides[0], sides[1], place)
        pair.failure = pair.failure or reply.failure
        failed = bool(reply.failure or replies[0].failure or replies[1].failure)
        self._add_answers(pair, self._read_answers(cells, place), failed, cells, place)
        try:
            if "gold" in self._given and (gold := self._parse_gold(cells)):
                draft.fill_gold(pair, gold, place)
        except Refusal as refusal:
            raise CellFault("gold", refusal.message) from None
        return pair

    def _read_answers(self, cells: list[Cell], place: int) -> Answers:
        return list(self._labels.read(cells, place)) if self._layout.labels or self._layout.long else []

    def _pass_remarks(self, place: int) -> None:
        for remark in self.roles.take_remarks() if self.roles.remarks else ():
            self._findings.add_notice(remark, self._findings.where(place))

    def _add_answers(
        self, response: DraftResponse, answers: Answers, failed: bool, cells: list[Cell], place: int
    ) -> None:
        for rater, answer in answers:
            # A failed generation is no answer by itself, and a decision would outlive a later retry.
            if not (failed and rater.kind == DECISION and all(code == NO_ANSWER for _, code in answer.values)):
                rater.add(response, answer, place)
        if "coders" in self._given and self._has_sides == self._layout.on_pairs:
            self._read_demand(response, cells)

    def _read_arm(self, cells: list[Cell]) -> Arm:
        if (arm := self._arms.get(seen := self._hash_arm(cells))) is None:
            key = [self._read_key(role, cells) for role in Arm._fields]
            condition, repeat = (key[n] if Arm._fields[n] in self._given else None for n in (1, 2))
            if whole := _WHOLE.fullmatch(repeat or ""):
                repeat = whole[1]
            arm = self._arms[seen] = Arm(key[0] or None, condition, repeat)
        return arm

    def _read_demand(self, response: DraftResponse, cells: list[Cell]) -> None:
        try:
            demand = self._labels.read_demand(cells)
        except Refusal as refusal:
            raise CellFault("coders", refusal.message) from None
        if demand is None:
            return
        earlier = self._draft.demands.setdefault(response, demand)
        if earlier[:2] != demand[:2]:
            title = self._draft.name_response(response)
            raise CellFault("coders", f"an earlier row gives {title} other coders or another rule. Keep one.")
        if not earlier.round:
            self._draft.demands[response] = demand


def read_files(
    files: Sequence[NamedFile],
    options: ImportOptions,
    codebook: Codebook,
    draft: ImportDraft,
    roster: Roster,
    progress: Progress,
) -> list[FileSummary]:
    readings, findings = options.for_files(len(files)), draft.findings
    for reading in readings:
        check_roles(reading, codebook)
    spellings = Spellings(codebook, options.spellings)
    layouts: list[Layout] = []
    summaries = []
    for file, reading in zip(files, readings, strict=True):
        try:
            layouts.append(LabelLayout(open_table(file, reading), reading, codebook, spellings.is_label))
        except Refusal as refusal:
            findings.add_problem(refusal.message)
    for layout in layouts:
        layout.excuse([other for other in layouts if other.options is layout.options])
        doubts = Doubts(layout, roles := RoleReader(layout, options))
        try:
            faults = layout.faults
            for fault in faults:
                findings.add_problem(fault)
            if not faults:
                reader = RowReader(layout, roles, draft, spellings, roster)
                summaries.append(_read_file(layout, reader, doubts, findings, progress))
        except Refusal as refusal:
            findings.add_problem(refusal.message)
        for hint in doubts.list_hints():
            findings.add_hint(hint)
    return summaries


def _read_file(
    layout: Layout, reader: RowReader, doubts: Doubts, findings: Findings, progress: Progress
) -> FileSummary:
    table = layout.table
    summary = FileSummary(table.name, layout.describe(), [name for _, name in layout.attributes])
    start = findings.add_file(table, layout.describe(with_wide=False), doubts)
    for line, cells in table.rows():
        doubts.watch(line, cells)
        reader.read(cells, start + line)
        summary.rows += 1
        if not summary.rows % _ROWS_A_REPORT:
            progress(f"Reading {table.name}", summary.rows, None)
    doubts.finish()
    layout.check_paths(all_failed=reader.roles.failures == summary.rows)
    for notice in (*table.notices, *layout.notices, *doubts.list_notices()):
        findings.add_notice(notice)
    return summary
