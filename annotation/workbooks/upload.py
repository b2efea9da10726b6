"""Reads a returned workbook, lists all that is wrong with it before anything is stored, and stores its answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from annotation.blinding import find_fields
from annotation.codebook import ChoiceField, Codebook, Field
from annotation.codebook.fields import MET, NOT_MET
from annotation.coding.answers import Answer, OwnRatings, judge_independence, skip_assignment, store_answer
from annotation.coding.claims import find_claim, lock_coder
from annotation.errors import Refusal
from annotation.jobs.batches import BatchWriter
from annotation.matching import fold_label, strip_name
from annotation.messages import Message
from annotation.models import Assignment, CodebookVersion, Member, Release, Round, Standing, Study, User
from annotation.storage.bulk import in_batches
from annotation.studies import log_event, require_open
from annotation.tables import TableFile, fold_name, read_table
from annotation.text import count_of
from annotation.workbooks.download import BATCH, count_out
from annotation.workbooks.layout import GRADE, ID, NOTE, PROMPT, SKIP, UNSURE, Layout, RowId, parse_id

_YES, _NO = {"yes", "y", "x", "true", "1", "unsure", "?", "✓", "✔"}, {"no", "n", "false", "0", "-"}
_PARTED = (
    "this ID belongs with other text. Either a column was sorted or pasted on its own, or the text was edited. "
    "Undo that, or download the workbook again and copy the labels in."
)
_BOTH = "there is both a label and a reason to skip. Clear one, or move the reason to the note."
_OUTCOMES: dict[str, str] = {Standing.INDEPENDENT: "stored", Standing.SURPLUS: "surplus"}
_ROUTINE = {"skipped": "skipped", "unchanged": "already stored", "held": "still held for them"}
_WARNINGS = {
    "surplus": "Kept as surplus, and not counted, because others had taken their places by now: {}.",
    "uncounted": "Kept but not counted, because the coder has seen systems, gold or other labels: {}.",
    "outdated": "Kept under the earlier codebook, and free to be coded again, because its labels have changed: {}.",
    "superseded": "Kept but not counted, because the coder has answered under the present codebook: {}.",
    "differing": (
        "Not stored, because the coder has a different answer from the desk or another upload: {}. "
        "If this file is the newer, load it again and ask to replace stored answers."
    ),
    "fixed": "Not skipped, because the label that the coder gave can no longer be withdrawn: {}.",
}


@dataclass(frozen=True)
class UploadSummary:
    """Counts only, so that uploading unblinds no one."""

    coder: str
    counts: Counter[str]

    @property
    def headline(self) -> str:
        rest = [f"{self.counts[outcome]:,} {words}" for outcome, words in _ROUTINE.items() if self.counts[outcome]]
        return f"{self.coder}: {', '.join([count_of(self.counts['stored'], 'answer') + ' stored', *rest])}."

    @property
    def warnings(self) -> list[str]:
        counts = self.counts
        return [text.format(count_of(counts[kind], "answer")) for kind, text in _WARNINGS.items() if counts[kind]]


def load_workbook(
    study: Study, path: Path, *, name: str | None = None, replace: bool = False, by: User | None = None
) -> UploadSummary:
    """Checks the whole file, then writes in short transactions. If that is cut short, loading again finishes it."""
    require_open(study)
    returned = _read_workbook(study, path, name)
    member = returned.member
    counts: Counter[str] = Counter()
    writer = BatchWriter(study)
    for batch in in_batches(returned.answers.items(), BATCH):
        with writer.transaction():
            # Read again, since the codebook may change between two batches.
            member = Member.objects.select_related("study", "user").get(pk=member.pk)
            lock_coder(member)
            counts.update(_store(member, returned.version, key, answer, replace) for key, answer in batch)
    changed = counts.keys() - {"unchanged", "differing", "fixed"}
    summary = UploadSummary(member.user.username, counts + Counter(held=count_out(member)))
    if changed:
        log_event(study, by, "uploaded a workbook", " ".join([summary.headline, *summary.warnings]))
    return summary


@dataclass
class _ResponseCells:
    """What the rows of one response say. A long response has several rows, and each criterion has its own."""

    key: str
    line: int
    values: dict[str, str] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)
    """By heading."""
    criterion_lines: dict[str, int] = field(default_factory=dict)
    criterion_notes: dict[str, str] = field(default_factory=dict)
    faulty: bool = False

    @property
    def filled(self) -> bool:
        return bool(self.values or self.remarks or self.criterion_notes)


@dataclass(frozen=True)
class _Returned:
    member: Member
    version: CodebookVersion
    answers: dict[str, Answer | str]
    """By assignment key. A text is the reason for a skip."""


@dataclass(frozen=True)
class _SheetRow:
    line: int
    id: RowId | None
    cells: dict[str, str]

    def read(self, heading: str) -> str:
        return self.cells.get(fold_name(heading), "")


def _read_workbook(study: Study, path: Path, name: str | None = None) -> _Returned:
    table = read_table(path, name=name, expected=[fold_name(heading) for heading in (ID, PROMPT, SKIP)])
    _require_columns(table, [ID])
    rows = list(_read_rows(table))
    owners = _find_owners(study, {row.id.key for row in rows if row.id})
    member, version = _identify(study, table.name, rows, owners)
    codebook, layout = version.codebook, _find_layout(version.codebook, table, rows)
    # A deleted column is refused, because one that was only renamed would lose what it holds.
    _require_columns(table, [*layout.hashed, *layout.answers])
    problems: list[tuple[int, str, str]] = []
    entries: dict[int, _ResponseCells] = {}
    for row in rows:
        if row.id and row.id.key in owners:
            if not row.id.fits([row.read(heading) for heading in layout.hashed]):
                problems.append((row.line, ID, _PARTED))
            entry = entries.setdefault(owners[row.id.key][1], _ResponseCells(row.id.key, row.line))
            problems += [(row.line, *problem) for problem in _add_row(entry, row, layout)]
        elif row.id or any(row.read(heading).strip() for heading in layout.answers):
            cause = "this is not an ID of this study" if row.read(ID).strip() else "the ID is missing"
            problems.append((row.line, ID, f"{cause}. Restore it, or delete the row."))
    filled = [entry for entry in entries.values() if entry.filled and not entry.faulty]
    applying = find_fields(codebook, list(entries))
    answers = {}
    for entry in filled:
        own = codebook.narrow(applying.get(owners[entry.key][1]))
        problems += _check_whole(entry, own, layout)
        answers[entry.key] = _make_answer(entry, own.criteria)
    if problems:
        unit = table.unit.capitalize()
        lines = [Message(f"{unit} {line}, column {column}: ", text) for line, column, text in sorted(problems)]
        opening = f"Nothing was stored, because {table.name} has {count_of(len(lines), 'problem')}:"
        raise Refusal(Message("\n").join([opening, *lines]))
    return _Returned(member, version, answers)


def _find_layout(codebook: Codebook, table: TableFile, rows: list[_SheetRow]) -> Layout:
    if codebook.criteria and not codebook.rubric and not any(row.id and row.id.criterion for row in rows):
        wide, present = Layout(codebook, wide=True), set(map(fold_name, table.columns))
        if any(field.weight and fold_name(heading) in present for heading, field in wide.fields.items()):
            return wide
    return Layout(codebook)


def _require_columns(table: TableFile, headings: list[str]) -> None:
    present = set(map(fold_name, table.columns))
    if missing := [heading for heading in headings if fold_name(heading) not in present]:
        raise Refusal(
            f"{table.name} has no column named {', '.join(map(repr, missing))}. Restore the headings of the "
            "downloaded workbook. If you saved it as CSV, do so with the Coding sheet in view."
        )


def _read_rows(table: TableFile) -> Iterator[_SheetRow]:
    names = list(map(fold_name, table.columns))
    for line, values in table.rows():
        cells = {name: str(value) for name, value in zip(names, values, strict=True) if value}
        yield _SheetRow(line, parse_id(cells.get(fold_name(ID), "")), cells)


def _find_owners(study: Study, keys: set[str]) -> dict[str, tuple[int, int]]:
    """The coder and the response that each of this study's keys stands for."""
    rounds = study.rounds.exclude(purpose=Round.Purpose.PRACTICE)
    owners: dict[str, tuple[int, int]] = {}
    for batch in in_batches(keys, 500):
        for claims in (Assignment.objects, Release.objects):
            rows = claims.filter(key__in=batch, round__in=rounds).values_list("key", "coder_id", "response_id")
            owners |= {key: (coder, response) for key, coder, response in rows if key}
    return owners


def _identify(
    study: Study, name: str, rows: list[_SheetRow], owners: dict[str, tuple[int, int]]
) -> tuple[Member, CodebookVersion]:
    origins = {(owners[row.id.key][0], row.id.version) for row in rows if row.id and row.id.key in owners}
    if not origins:
        raise Refusal(f"{name} is not a workbook of {study.name}. Upload it to the study that it was downloaded from.")
    (coder, number), *others = origins
    version = study.find_version(number)
    if others or not version:
        raise Refusal(f"{name} mixes rows of different coders or codebook versions. Upload each workbook on its own.")
    return study.members.select_related("user").get(rater=coder), version


def _add_row(entry: _ResponseCells, row: _SheetRow, layout: Layout) -> Iterator[tuple[str, str]]:
    fields: dict[str, Field] = dict(layout.fields)
    position = row.id.criterion if row.id else 0
    if criterion := layout.criteria[position - 1] if 0 < position <= len(layout.criteria) else None:
        fields[GRADE] = criterion
        entry.criterion_lines.setdefault(criterion.key, row.line)
    for heading in layout.answers:
        if not (text := strip_name(row.read(heading))):
            continue
        try:
            if heading in fields:
                cells, name, value = entry.values, fields[heading].key, _read_answer(fields[heading], text)
            elif heading == GRADE:
                raise Refusal("this row has no criterion. Put each grade beside its criterion.")
            else:
                value = _read_unsure(text) if heading == UNSURE else text.replace("\r\n", "\n")
                cells, name = entry.remarks, heading
                if heading == NOTE and criterion:
                    cells, name = entry.criterion_notes, criterion.key
            if value and cells.setdefault(name, value) != value:
                raise Refusal(f"another row of this {layout.noun}, which starts at {entry.line}, differs. Keep one.")
        except Refusal as refusal:
            entry.faulty = True
            yield heading, str(refusal)


def _read_answer(field: Field, text: str) -> str:
    """A criterion's key would mean nothing to the coder."""
    if field.weight and not field.match(text):
        raise Refusal(f"{text[:80]!r} is not a grade. Use {MET} or {NOT_MET}.")
    return field.require(text)


def _read_unsure(text: str) -> str:
    if fold_label(text) not in _YES | _NO:
        raise Refusal(f"{text[:80]!r} is neither yes nor no. Move any comment to the note.")
    return "yes" if fold_label(text) in _YES else ""


def _check_whole(entry: _ResponseCells, codebook: Codebook, layout: Layout) -> Iterator[tuple[int, str, str]]:
    """`codebook` has only the fields that apply to this response."""
    headings = {field.key: heading for heading, field in layout.fields.items()}
    asked = [field.key for field in codebook.fields]

    def place(key: str) -> tuple[int, str]:
        return entry.criterion_lines.get(key, entry.line), headings.get(key, GRADE)

    for key in entry.values.keys() - set(asked):
        yield *place(key), f"this {layout.noun} is not coded for that. Fill in only the yellow cells."
    for rule in codebook.rules:
        if rule.is_broken_by(entry.values):
            yield *place(rule.keys[-1]), rule.describe(codebook.field)
    missing = [key for key in asked if key not in entry.values]
    if SKIP in entry.remarks:
        if len(missing) < len(asked):
            yield entry.line, SKIP, _BOTH
        return
    for key in missing:
        if key in headings:
            yield *place(key), "the label is missing. Choose one, or clear the row's answers."
        elif key in entry.criterion_lines:
            yield *place(key), f"the grade is missing. Choose {MET} or {NOT_MET}, or clear this response's answers."
    if gone := sum(key not in headings and key not in entry.criterion_lines for key in missing):
        yield entry.line, GRADE, f"this response lacks the rows of {gone} of its criteria. Restore and grade them."


def _make_answer(entry: _ResponseCells, criteria: list[ChoiceField]) -> Answer | str:
    """`criteria` are this response's. A note beside one is named by its place, as the room shows it."""
    beside = ((place, entry.criterion_notes.get(each.key)) for place, each in enumerate(criteria, 1))
    notes = [entry.remarks.get(NOTE), *(f"Criterion {place}: {text}" for place, text in beside if text)]
    note = "\n".join(filter(None, notes))
    if SKIP in entry.remarks:
        return f"{entry.remarks[SKIP]}\n{note}".strip()
    return Answer(entry.values, note, UNSURE in entry.remarks)


def _store(member: Member, version: CodebookVersion, key: str, answer: Answer | str, replace: bool) -> str:
    """Gives the outcome. A row was unanswered when downloaded, so a stored answer may well be the newer."""
    claim = find_claim(member, key, lock=True)
    own = OwnRatings(member, claim)
    twin = own.under(version)
    if twin and twin not in own.whole and isinstance(answer, Answer) and answer.repeats(own.show(twin)):
        return "unchanged"
    last = own.current or twin
    skips = Release.objects.filter(response=claim.response_id, coder=member.rater_id, cause=Release.Cause.SKIPPED)
    stored = own.show(last) if last and last.values else None
    skipped = not stored and skips.exists()
    if stored == answer or (skipped and isinstance(answer, str)):
        if not claim.held:
            return "unchanged"
    elif (stored or skipped) and not replace:
        return "differing"
    if isinstance(answer, Answer):
        saved = store_answer(member, key, answer, shown=version.number, offline=True)
        return saved.late or _OUTCOMES.get(saved.rating.standing, "uncounted")
    if stored and not claim.held and not (claim.slot and judge_independence(member, claim) == Standing.INDEPENDENT):
        return "fixed"
    skip_assignment(member, key, answer)
    return "skipped"
