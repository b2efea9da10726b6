"""What an import did, or would do."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

OUTCOMES = ("new", "filled", "revised", "unchanged")


@dataclass
class FileSummary:
    name: str
    roles: dict[str, str]
    """Where each role, and each rater's labels, came from."""
    attributes: list[str]
    rows: int = 0


@dataclass
class Summary:
    files: list[FileSummary] = field(default_factory=list)
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For items, responses, ratings, decisions, raters and rounds: how many had each of OUTCOMES."""
    notices: list[str] = field(default_factory=list)
    import_id: int | None = None
    """None after a dry run, and when there was nothing to store."""

    @property
    def changes(self) -> bool:
        return any(count.total() > count["unchanged"] for count in self.counts.values())

    def to_json(self) -> str:
        counts = {kind: dict(count) for kind, count in self.counts.items()}
        return json.dumps(vars(self) | {"files": list(map(vars, self.files)), "counts": counts})

    @classmethod
    def from_json(cls, text: str) -> "Summary":
        read = json.loads(text)
        counts = {kind: Counter(count) for kind, count in read["counts"].items()}
        return cls([FileSummary(**file) for file in read["files"]], counts, read["notices"], read["import_id"])

    def describe_counts(self) -> Iterator[str]:
        for kind in ("items", "responses", "raters", "ratings", "decisions", "rounds"):
            count = self.counts.get(kind, Counter())
            if parts := [f"{count[outcome]:,} {outcome}" for outcome in OUTCOMES if count[outcome]]:
                yield f"{kind.capitalize()}: {', '.join(parts)}"
