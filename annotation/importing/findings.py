"""What an import tells its user: problems and notices, gathered to be reported together, and the summary."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from annotation.errors import Refusal
from annotation.messages import Message
from annotation.tables import TableFile

KINDS = ("items", "responses", "raters", "ratings", "decisions", "rounds")
OUTCOMES = ("new", "filled", "revised", "unchanged")
_PROBLEMS_SHOWN = 20
_SHOWN_OF_A_KIND = 5
_EXAMPLES_SHOWN = 10
_LINE_BITS = 36


class Problems(Refusal):
    """The message lists the first few. `problems` holds up to that many of each kind, out of `total`."""

    def __init__(self, message: str, problems: list[Message], total: int) -> None:
        super().__init__(message)
        self.problems, self.total = problems, total


class Findings:
    """A place is a file and a line in one integer, because the draft holds millions of them."""

    def __init__(self, *, discreet: bool = False) -> None:
        self.discreet = discreet
        self._files: list[tuple[TableFile, dict[str, str]]] = []
        self._problems: list[Message] = []
        self._kinds: Counter[object] = Counter()
        self._examples: dict[str, list[str]] = {}
        self._counts: Counter[str] = Counter()

    def add_file(self, table: TableFile, roles: dict[str, str]) -> int:
        """The place to which this file's line numbers are added."""
        self._files.append((table, roles))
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

    def refuse_problems(self) -> None:
        if not (total := self._kinds.total()):
            return
        if total == 1:
            raise Problems(self._problems[0] + "\nNothing was imported.", self._problems, total)
        shown = ["- " + problem for problem in self._problems[:_PROBLEMS_SHOWN]]
        more = [f"... and {total - len(shown):,} more."] if total > len(shown) else []
        message = Message("\n").join([f"Nothing was imported, because of {total:,} problems:", *shown, *more])
        raise Problems(message, self._problems, total)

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
