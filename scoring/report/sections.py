"""The parts of a report. Each caption says whose labels it is from, and which responses it covers."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field

from scoring.display.table import Line, Table
from scoring.figures.rows import Row
from scoring.report.analyses import Analyses
from scoring.report.findings import list_doubts
from scoring.report.scored import Scored

COLUMNS = 4  # the figures that fit across a page
NEW_CASES = "with 95% intervals for new cases"
BOUNDS = "A range in place of a value is the least and most that open disputes allow; its interval spans both. "


class Sheet(Table):
    """A table that may be read apart from the report."""

    def __init__(self, name: str, caption: str, labels: str, columns: Sequence[str], lines: Sequence[Line]) -> None:
        super().__init__(caption, columns, lines, name=name)
        self.labels = labels


@dataclass(frozen=True)
class Chart:
    name: str
    svg: str


@dataclass(frozen=True)
class Quotation:
    caption: str
    prompt: str
    response: str


@dataclass
class Section:
    """Shown in the order of these attributes."""

    title: str
    caution: str = ""
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Sheet] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    examples: list[Quotation] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.paragraphs or self.tables or self.charts)


class Outline:
    """`extra` takes what would only repeat the report, or does not stand for the whole. It is written as files."""

    def __init__(self, analyses: Analyses) -> None:
        self.analyses, self.scope, self.counted = analyses, analyses.scope, f"{analyses.noun.capitalize()}s"
        self.results, self.extra = Section("Results", " ".join(list_doubts(analyses))), Section("")
        self.supporting: list[Section] = []
        self.scored: Scored = analyses
        self.numbers: dict[str, range] = {}
        """Of the tables that each field's leaderboard takes."""

    def about(self, scored: Scored) -> "Outline":
        """For another field's parts of the same report."""
        other = copy(self)
        other.scored, other.scope = scored, scored.scope
        return other

    def name(self, stem: str) -> str:
        """Of a file. Those of any field but the primary one end in its key."""
        return stem if self.scored is self.analyses else f"{stem}-{self.scored.field.key}"

    def begin(self, title: str, shown: bool = True) -> Section:
        self.supporting += [Section(title)] * shown
        return self.supporting[-1] if shown else self.extra

    def note(self, labels: str) -> str:
        return f"{self.scored.words.given.capitalize()}: {labels}. Scope: {self.scope.coverage}."

    def add(
        self, section: Section, name: str, caption: str, labels: str, columns: Sequence[str], lines: Sequence[Line]
    ) -> None:
        if lines:
            bounded = any(isinstance(cell, Row) and cell.bounds for line in lines for cell in line)
            caption = f"{caption.removesuffix('.')}. {BOUNDS * bounded}{self.note(labels)}"
            section.tables.append(Sheet(self.name(name), caption, labels, columns, lines))
