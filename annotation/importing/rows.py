"""One pass over the files, which puts each row into the draft."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence

from annotation.codebook import NO_ANSWER, Codebook
from annotation.errors import Refusal
from annotation.importing.draft import DECISION, Arm, DraftItem, DraftResponse, ImportDraft, encode_json
from annotation.importing.findings import FileSummary, Findings
from annotation.importing.labels import LabelReader, Roster, Spellings, spell_label
from annotation.importing.layout import Layout
from annotation.importing.options import ImportOptions, NamedFile, check_roles
from annotation.importing.prompts import file_under, read_turns
from annotation.importing.sources import open_table
from annotation.jobs.progress import Progress
from annotation.messages import Message, Option, Part
from annotation.tables import Cell, fold_name

_SAMPLE_ROWS = 100
_ROWS_A_REPORT = 2000
_ANSWER = re.compile(r"(?:answer|reply|output|response|generation|prediction)(?:_?text)?$")
_BLANK = Message(
    "Blank responses, taken as missing; ",
    Option("--empty-is-no-answer", "ticking “A blank response is no answer”"),
    " counts them as wrong",
)
_TO_IMPORT_LABELS = Option(
    "give --coder NAME=COL, --mapper NAME=COL, --final COL or --column gold=COL; "
    "for one rating a row, --column coder=COL or mapper=COL.",
    "set the column to “One coder’s labels”, “One mapper’s labels”, “Final labels” or “Gold label”; "
    "for one rating a row, set the raters’ names to “Each row’s coder” or “Each row’s mapper”.",
)
# pandas writes a column of whole numbers with a blank in it as 1.0, 2.0.
_WHOLE = re.compile(r"(\d+)\.0")
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", ""), False),
}


class CellFault(Exception):
    def __init__(self, role: str, *parts: Part) -> None:
        self.role, self.message = role, Message(*parts)


class RowReader:
    def __init__(
        self, layout: Layout, draft: ImportDraft, spellings: Spellings, roster: Roster, empty_fails: bool
    ) -> None:
        self._layout, self._draft, self._spellings = layout, draft, spellings
        self._findings = draft.findings
        self._labels = LabelReader(layout, self._read_key, spellings, roster, self._findings)
        self._given = {*layout.roles, *layout.constants}
        # Most roles are one plain column, and reading those directly is much faster.
        self._plain = {role: c[0].index for role, c in layout.roles.items() if len(c) == 1 and not c[0].path}
        self._empty_fails = empty_fails and "response" in self._given
        self._on_prompts = spellings.codebook.subject == "prompt"
        self._arms: dict[tuple[str, str, str], Arm] = {}
        steps: dict[str, Callable[[DraftItem, str, list[Cell], int], None]] = {
            "case": self._read_group,
            "split": self._read_group,
            "gold": self._read_gold,
            "prompt": self._read_prompt,
        }
        self._item_steps = [(role, step) for role, step in steps.items() if role in self._given]
        prompts = [fold_name(column.name) for column in layout.roles.get("prompt", [])]
        self._holds_lists = any(name.endswith("turns") for name in prompts)

    def read(self, cells: list[Cell], place: int) -> None:
        try:
            if not (key := self._read_key("item", cells)):
                raise CellFault("item", "the item's id is blank. Fill it in, or remove the row.")
            item = self._draft.find_item(key, place)
            for role, step in self._item_steps:
                try:
                    step(item, role, cells, place)
                except Refusal as refusal:
                    self._findings.add_problem(refusal.message, place, role)
            response = self._read_response(item, cells, place)
        except CellFault as fault:
            self._findings.add_problem(fault.message, place, fault.role)
            return
        if attributes := {name: cells[index] for index, name in self._layout.attributes if cells[index]}:
            if not response and (condition := self._read_key("condition", cells)):
                attributes = file_under(attributes, condition)
            self._draft.fill_attributes(response or item, encode_json(attributes))

    def _read_cells(self, role: str, cells: list[Cell]) -> list[Cell]:
        if role in self._plain:
            return [cells[self._plain[role]]]
        if role in self._layout.constants:
            return [self._layout.constants[role]]
        return [column.read(cells) for column in self._layout.roles[role]]

    def _read_texts(self, role: str, cells: list[Cell]) -> list[str]:
        texts = []
        for cell in self._read_cells(role, cells):
            if cell and not isinstance(cell, str):
                step = next(iter(cell)) if isinstance(cell, dict) else "0"
                path = f"{self._layout.roles[role][0].name}.{step}"
                remedy = Option(
                    f"Give a path, as in --column {role}=",
                    "Choose the column’s role and type a path: the part after its name in ",
                )
                raise CellFault(role, "this is a nested value, not text. ", remedy, f"{path}.")
            texts.append(str(cell or ""))
        return texts

    def _read_key(self, role: str, cells: list[Cell]) -> str:
        if role not in self._given:
            return ""
        if role in self._plain and isinstance(cell := cells[self._plain[role]], str):
            return cell.strip()
        texts = self._read_texts(role, cells)
        if len(texts) == 1:
            return texts[0].strip()
        # Escaped, so that different parts never make one key.
        parts = [text.strip().replace("\\", "\\\\").replace("+", "\\+") for text in texts]
        return "+".join(parts) if any(parts) else ""

    def _read_group(self, item: DraftItem, role: str, cells: list[Cell], place: int) -> None:
        value = self._read_key(role, cells)
        if value and not (role == "case" and value == item.key):
            self._draft.fill_item(item, role, sys.intern(value), place)

    def _read_gold(self, item: DraftItem, role: str, cells: list[Cell], place: int) -> None:
        given = self._read_cells(role, cells)
        if gold := self._spellings.read_gold(given[0] if len(given) == 1 else given):
            self._draft.fill_item(item, role, gold, place)

    def _read_prompt(self, item: DraftItem, role: str, cells: list[Cell], place: int) -> None:
        given = self._read_cells(role, cells)
        # A prompt comes again with each of its responses.
        seen = hash(given[0] if len(given) == 1 and isinstance(given[0], str) else repr(given))
        if seen != item.prompt_hash:
            if turns := [turn for cell in given for turn in read_turns(cell, holds_lists=self._holds_lists)]:
                self._draft.fill_turns(item, encode_json(turns), place)
            item.prompt_hash = seen

    def _read_response(self, item: DraftItem, cells: list[Cell], place: int) -> DraftResponse | None:
        """None for a row that is an item alone."""
        text = self._read_response_text(cells)
        failure = self._read_failure(cells, text)
        arm = self._read_arm(cells)
        answers = list(self._labels.read(cells, place)) if self._layout.labels or self._layout.long else []
        if "response" in self._given and not text and not failure:
            self._findings.add_notice(_BLANK, self._findings.where(place))
        named = bool(text or failure or answers or arm.system)
        response = self._draft.find_response(item, arm, place) if named or self._on_prompts else None
        if response is None:
            return None
        if text or failure:
            self._draft.fill_answer(response, text, failure, place)
        for rater, answer in answers:
            # A failed generation is no answer by itself, and a decision would outlive a later retry.
            if not (failure and rater.kind == DECISION and all(code == NO_ANSWER for _, code in answer.values)):
                rater.add(response, answer, place)
        if "coders" in self._given:
            self._read_demand(response, cells)
        return response if named else None

    def _read_response_text(self, cells: list[Cell]) -> str:
        if "response" in self._plain and isinstance(cell := cells[self._plain["response"]], str):
            return "" if cell.isspace() else cell
        return "\n\n".join(filter(str.strip, self._read_texts("response", cells))) if "response" in self._given else ""

    def _read_arm(self, cells: list[Cell]) -> Arm:
        key = (self._read_key("system", cells), self._read_key("condition", cells), self._read_key("repeat", cells))
        if (arm := self._arms.get(key)) is None:
            condition, repeat = (key[n] if Arm._fields[n] in self._given else None for n in (1, 2))
            if whole := _WHOLE.fullmatch(repeat or ""):
                repeat = whole[1]
            arm = self._arms[key] = Arm(key[0] or None, condition, repeat)
        return arm

    def _read_failure(self, cells: list[Cell], text: str) -> str:
        flag = self._read_key("failed", cells)
        if (failed := _TRUTH.get(flag.casefold())) is None:
            raise CellFault("failed", f"{flag[:80]!r} does not say whether the generation failed. Use true or false.")
        if failed:
            return self._read_key("error", cells) or "The generation failed."
        return "The response was empty." if self._empty_fails and not text else ""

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
    readings = options.for_files(len(files))
    for reading in readings:
        check_roles(reading, codebook)
    spellings = Spellings(codebook, options.spellings)
    summaries = []
    for file, reading in zip(files, readings, strict=True):
        try:
            layout = Layout(open_table(file, reading), reading, codebook)
            for fault in layout.faults:
                draft.findings.add_problem(fault)
            if not layout.faults:
                reader = RowReader(layout, draft, spellings, roster, options.empty_is_no_answer)
                summaries.append(_read_file(layout, reader, spellings, draft.findings, progress))
        except Refusal as refusal:
            draft.findings.add_problem(refusal.message)
    return summaries


def _read_file(
    layout: Layout, reader: RowReader, spellings: Spellings, findings: Findings, progress: Progress
) -> FileSummary:
    table = layout.table
    summary = FileSummary(table.name, layout.describe(), [name for _, name in layout.attributes])
    start = findings.add_file(table, summary.roles)
    sample = []
    for line, cells in table.rows():
        reader.read(cells, start + line)
        summary.rows += 1
        if summary.rows <= _SAMPLE_ROWS:
            sample.append(cells)
        elif not summary.rows % _ROWS_A_REPORT:
            progress(f"Reading {table.name}", summary.rows, None)
    for column in layout.columns:
        column.check_found()
    for notice in (*table.notices, *layout.notices, *_doubt_attributes(layout, sample, spellings)):
        findings.add_notice(notice)
    return summary


def _doubt_attributes(layout: Layout, sample: list[list[Cell]], spellings: Spellings) -> Iterator[Message]:
    """Notices of columns that were kept as attributes, and may be meant as more."""
    file = layout.table.name
    if names := ", ".join(repr(name) for index, name in layout.attributes if _holds_labels(sample, index, spellings)):
        cause = f"{file}: kept as attributes, though they look like labels: {names}."
        yield Message(cause, " To import labels, ", _TO_IMPORT_LABELS)
    if spellings.codebook.subject != "prompt" and not (layout.labels or layout.long or "response" in layout.roles):
        for name in (name for _, name in layout.attributes if _ANSWER.search(fold_name(name))):
            yield Message(
                f"{file} has no column of responses, and {name!r} is kept as an attribute. If it holds them, ",
                Option("give --column response=COL.", "set that column to “Response”."),
            )


def _holds_labels(sample: list[list[Cell]], index: int, spellings: Spellings) -> bool:
    texts = [text for cells in sample if (text := spell_label(cells[index]))]
    codes = [text for text in texts if len(text) <= 200 and spellings.match(spellings.codebook.primary, text)]
    return 2 * len(codes) > len(texts)
