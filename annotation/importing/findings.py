"""What an import tells its user: problems and notices, gathered to be reported together, and the summary."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from annotation.errors import Refusal
from annotation.messages import Message, Option
from annotation.tables import TableFile

KINDS = ("items", "responses", "pairs", "raters", "ratings", "decisions", "rounds")
OUTCOMES = ("new", "filled", "revised", "unchanged")
_PROBLEMS_SHOWN = 20
_SHOWN_OF_A_KIND = 5
_EXAMPLES_SHOWN = 10
_LINE_BITS = 36


class Problems(Refusal):
    """The message lists the first few. `problems` holds up to that many of each kind, out of `total`."""

    def __init__(self, message: str, problems: list[Message], total: int, hints: list[Message]) -> None:
        super().__init__(message)
        self.problems, self.total, self.hints = problems, total, hints


class Adviser(Protocol):
    """Knows a file's columns. Each method gives a sentence to append, if it finds one."""

    def name_prompt(self) -> Message | None: ...

    def tell_apart(self, items: Collection[str]) -> Message | None: ...


class _Repeat(NamedTuple):
    item: str
    cause: str
    remedy: str
    place: int
    role: str


class Findings:
    """A place is a file and a line in one integer, because the draft holds millions of them."""

    def __init__(self, *, discreet: bool = False) -> None:
        self.discreet = discreet
        self._files: list[tuple[TableFile, dict[str, str]]] = []
        self.advisers: list[Adviser] = []
        self._repeats: dict[int, list[_Repeat]] = defaultdict(list)
        self._hints: list[Message] = []
        self._problems: list[Message] = []
        self._kinds: Counter[object] = Counter()
        self._examples: dict[str, list[str]] = {}
        self._counts: Counter[str] = Counter()

    def add_file(self, table: TableFile, roles: dict[str, str], adviser: Adviser) -> int:
        """The place to which this file's line numbers are added."""
        self._files.append((table, roles))
        self.advisers.append(adviser)
        return (len(self._files) - 1) << _LINE_BITS

    def where(self, place: int, role: str = "") -> str:
        index, line = divmod(place, 1 << _LINE_BITS)
        table, roles = self._files[index]
        return f"{table.where(line)}, {roles[role]}" if role in roles else table.where(line)

    def name_item(self, key: str) -> str:
        return "this item" if self.discreet else f"the item {key[:80]!r}"

    def add_problem(self, message: str, place: int | None = None, role: str = "") -> None:
        # One bad column must not crowd the other problems out of the report.
        kind = message if place is None else (place >> _LINE_BITS, role)
        self._kinds[kind] += 1
        if self._kinds[kind] <= (1 if place is None else _PROBLEMS_SHOWN):
            text = Message("" if place is None else f"{self.where(place, role)}: ", message)
            early = self._kinds[kind] <= _SHOWN_OF_A_KIND
            position = sum(min(count, _SHOWN_OF_A_KIND) for count in self._kinds.values()) - 1
            self._problems.insert(position if early else len(self._problems), text)

    def add_repeat(self, item: str, cause: str, remedy: str, place: int, role: str) -> None:
        """A row that has an earlier one's key and another value. Many of them mean that the key lacks a part."""
        self._repeats[place >> _LINE_BITS].append(_Repeat(item, cause, remedy, place, role))

    def add_hint(self, remark: Message) -> None:
        """A notice that is also given with a refusal, since it may be the cause."""
        self.add_notice(remark)
        self._hints.append(remark)

    def _add_repeats(self) -> None:
        for index, repeats in self._repeats.items():
            first, rows = repeats[0], len({repeat.place for repeat in repeats})
            advice = self.advisers[index].tell_apart(
                set(list(dict.fromkeys(r.item for r in repeats))[:_PROBLEMS_SHOWN])
            )
            if advice or (first.role.startswith("response") and rows > _SHOWN_OF_A_KIND):
                more = f" {rows:,} rows repeat an earlier row's key in this way." if rows > 1 else ""
                self.add_problem(Message(first.cause, more, advice or first.remedy), first.place, first.role)
            else:
                for repeat in repeats:
                    self.add_problem(Message(repeat.cause, repeat.remedy), repeat.place, repeat.role)

    def refuse_problems(self) -> None:
        self._add_repeats()
        if not (total := self._kinds.total()):
            return
        # A hint that only repeats a problem's remedy adds nothing.
        offered = {part for problem in self._problems for part in problem.parts if isinstance(part, Option)}
        hints = [hint for hint in self._hints if offered.isdisjoint(hint.parts)]
        notes = ["Note: " + hint for hint in hints]
        if total == 1:
            message = Message("\n").join([self._problems[0], *notes, "Nothing was imported."])
            raise Problems(message, self._problems, total, hints)
        shown = ["- " + problem for problem in self._problems[:_PROBLEMS_SHOWN]]
        more = [f"... and {total - len(shown):,} more."] if total > len(shown) else []
        message = Message("\n").join([f"Nothing was imported, because of {total:,} problems:", *shown, *more, *notes])
        raise Problems(message, self._problems, total, hints)

    def add_notice(self, remark: str, example: str = "") -> None:
        """Notices with one remark become one sentence, with a count and the first examples."""
        examples = self._examples.setdefault(remark, [])
        self._counts[remark] += 1
        if example and len(examples) < _EXAMPLES_SHOWN and example not in examples:
            examples.append(example)

    def list_notices(self) -> list[str]:
        return [self._describe(remark, examples) for remark, examples in self._examples.items()]

    def _describe(self, remark: str, examples: list[str]) -> str:
        if not examples:
            return remark
        more = "; ..." if self._counts[remark] > len(examples) == _EXAMPLES_SHOWN else "."
        return remark + f" ({self._counts[remark]:,}): {'; '.join(examples)}{more}"


@dataclass
class FileSummary:
    name: str
    roles: dict[str, str]
    """Where each role, and each rater's labels, came from."""
    attributes: list[str]
    rows: int = 0


@dataclass
class ImportSummary:
    files: list[FileSummary] = field(default_factory=list)
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each of KINDS: how many had each of OUTCOMES."""
    notices: list[str] = field(default_factory=list)
    import_id: int | None = None
    """None after a dry run, and when there was nothing to store."""

    @property
    def changes(self) -> bool:
        return any(count.total() > count["unchanged"] for count in self.counts.values())

    def dump_counts(self) -> dict[str, dict[str, int]]:
        return {kind: dict(+count) for kind, count in self.counts.items()}

    def dump_notices(self) -> list[Any]:
        return [notice.dump() if isinstance(notice, Message) else notice for notice in self.notices]

    def to_json(self) -> str:
        counts = {kind: dict(count) for kind, count in self.counts.items()}
        return json.dumps(vars(self) | {"files": list(map(vars, self.files)), "counts": counts})

    @classmethod
    def from_json(cls, text: str) -> "ImportSummary":
        read = json.loads(text)
        counts = {kind: Counter(count) for kind, count in read["counts"].items()}
        return cls([FileSummary(**file) for file in read["files"]], counts, read["notices"], read["import_id"])


def describe_counts(counts: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    for kind in KINDS:
        count = counts.get(kind, {})
        if parts := [f"{count[outcome]:,} {outcome}" for outcome in OUTCOMES if count.get(outcome)]:
            yield f"{kind.capitalize()}: {', '.join(parts)}"
