"""A study's report, from one snapshot: a draft results section as one HTML file, and its parts as files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from django.conf import settings
from django.forms import model_to_dict
from django.template.loader import render_to_string

from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.messages import Message
from annotation.models import Rater, Study
from annotation.names import FINAL
from annotation.storage.locks import read_snapshot
from annotation.storage.outputs import write_text
from annotation.tables import safe_file_names
from annotation.text import count_of
from scoring.analyses.contrasts import Contrast
from scoring.analyses.scope import Scope
from scoring.analyses.sources import find_fields
from scoring.display.csv import write_csv
from scoring.display.latex import write_latex
from scoring.figures.evidence import BY_WAY_OF
from scoring.figures.rows import Row, list_some, write_json
from scoring.report import findings
from scoring.report.analyses import Analyses, choose_mappers
from scoring.report.contrasts import describe_contrast, read_pairing
from scoring.report.counts import Counts, count_study
from scoring.report.label_tables import add_reliability
from scoring.report.limitations import list_limitations
from scoring.report.methods import SYNTHETIC, write_methods
from scoring.report.paragraph import write_paragraph
from scoring.report.reliability import describe_reliability
from scoring.report.score_tables import add_findings
from scoring.report.scored import Brief, has_figure
from scoring.report.sections import Outline, Section
from scoring.report.words import name_field


@dataclass(frozen=True)
class ReportOptions:
    mappers: list[str] | None = None
    """By default one: see `choose_mappers`."""
    split: str | None = None
    names: bool = False
    examples: bool = False
    seed: int = 0
    all_pairs: bool = False
    where: Sequence[tuple[str, str]] | None = None
    contrast: str | None = None
    """`KEY=A,B`."""


@dataclass(frozen=True)
class Report:
    study: Study
    split: str | None
    coverage: str
    file_name: str
    """For a download, without an extension."""
    sections: list[Section]
    paragraph: str
    """The methods in brief."""
    methods: list[str]
    extra: Section
    """Tables and charts that are only written as files."""
    figures: dict[str, Any]
    remaining: list[str]
    """What is still to do, which is for the author and so no part of the files."""
    others: list[str]
    """The mappers that it leaves out."""


class Preview(NamedTuple):
    """What a report would say first, without the work of its tables."""

    about: str
    paragraph: str
    remaining: list[str]
    others: list[str]


def preview_report(study: Study, options: ReportOptions) -> Preview:
    with read_snapshot():
        analyses = _prepare(study, options, quick=True)
        paragraph = write_paragraph(analyses, count_study(analyses.scope, analyses.mappers))
        about = ", ".join([*analyses.mappers, analyses.scope.coverage])
        return Preview(about, paragraph, _list_remaining(analyses), analyses.others)


def build_report(study: Study, options: ReportOptions) -> Report:
    with read_snapshot():
        analyses = _prepare(study, options)
        scope, outline, words = analyses.scope, Outline(analyses), analyses.words
        add_findings(outline)
        add_reliability(outline, examples=options.examples)
        counts, results = count_study(scope, analyses.mappers), outline.results
        tables = [table for section in (results, *outline.supporting) for table in section.tables]
        shown = [
            cell.content for table in tables for line in table.lines for cell in line if isinstance(cell.content, Row)
        ]
        paragraphs = []
        for each in analyses.scored:
            paragraphs += findings.describe_scores(analyses, each, counts, outline.numbers[each.field.key])
            paragraphs.append(describe_contrast(each))
        paragraphs += findings.describe_mix(analyses, counts) if analyses.mixes else []
        paragraphs = paragraphs or [
            [f"No {analyses.noun} has a final {words.one} or a mapper’s {words.given[:-1]} that can be scored."]
        ]
        results.paragraphs = _join([*paragraphs, findings.describe_measures(analyses)])
        reliability = Section(f"Reliability of the {words.given}", paragraphs=_join(describe_reliability(analyses)))
        limitations = Section("Limitations", paragraphs=_join([list_limitations(analyses, counts, shown)]))
        methods = write_methods(analyses, counts, shown)
        sections = list(filter(None, [results, reliability, limitations, *outline.supporting]))
        return Report(
            study,
            scope.split,
            scope.coverage,
            _name_file(analyses),
            sections,
            write_paragraph(analyses, counts),
            methods,
            outline.extra,
            _gather_figures(analyses, counts, options),
            _list_remaining(analyses),
            analyses.others,
        )


def _prepare(study: Study, options: ReportOptions, *, quick: bool = False) -> Analyses:
    ledger = Ledger(study)
    if not len(ledger.responses):
        add = Scope(ledger).suggest_step("import", "the Import page", "import", "FILE")
        raise Refusal(f"There is nothing to report yet. Add {ledger.codebook.unit}s ", BY_WAY_OF, add, ".")
    scope = Scope(ledger, split=options.split, where=options.where, seed=options.seed)
    if any(map(scope.is_tag, scope.where)):
        raise Refusal("A report gives the score for every tag in a table of its own, so it cannot be limited to one.")
    mappers = {ledger.title(mapper): mapper for mapper in choose_mappers(ledger, options.mappers)}
    contrast = None if options.contrast is None else Contrast.parse(options.contrast)
    if not options.names:  # on the ledger's own copies, so that no figure can know a name
        given = ledger.sparse_labels([scope.field], ledger.coders)
        active = [ledger.coders[index] for index in np.unique(given.raters[scope.answered[given.rows]])]
        coders = dict.fromkeys([*active, *ledger.coders, *(r for r in ledger.raters if r.kind == Rater.Kind.CODER)])
        for number, coder in enumerate(coders, 1):
            coder.name = f"Coder {number}"
    analyses = Analyses(scope, Brief(mappers, {}, contrast, options.all_pairs, quick))
    if contrast and not any(each.scope.scorable and read_pairing(each) for each in analyses.fields):
        raise Refusal(
            "A contrast is between scores, and these responses have none. Add gold, or a rate to the codebook."
        )
    return analyses


def _gather_figures(analyses: Analyses, counts: Counts, options: ReportOptions) -> dict[str, Any]:
    scope = analyses.scope
    return {
        "rows": [{"analysis": name} | row.as_dict() for name, row in analyses.list_rows()],
        "study": scope.ledger.study.name,
        "scope": scope.coverage,
        "split": scope.split,
        "where": scope.where,
        "contrast": options.contrast,
        "mappers": list(analyses.mappers),
        "leaderboard": {entry.place.name: entry.kind for entry in analyses.board},
        "leaderboard_source": analyses.source if analyses.board else None,
        "leaderboards": {
            each.field.key: {"source": each.source, "lines": {x.place.name: x.kind for x in each.board}}
            for each in analyses.scored
        },
        "counts": asdict(counts),
        "rounds": [
            model_to_dict(round, ["name", "purpose", "coders", "rule", "draws", "tuning", "overlap", "confirm"])
            for round in scope.ledger.rounds
            if round.name in counts.rounds
        ],
    }


def _join(paragraphs: list[list[str]]) -> list[str]:
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def _name_file(analyses: Analyses) -> str:
    scope, pooled = analyses.scope, len(analyses.ledger.responses.split_names) > 1
    part = "all-splits" * pooled if scope.split is None else f"split-{scope.split}"
    limits = (word for pair in scope.where.items() for word in pair)
    name = "-".join(filter(None, [scope.ledger.study.name, "report", part, *limits, *analyses.mappers]))
    return safe_file_names([name])[name]


def _list_remaining(analyses: Analyses) -> list[str]:
    """The steps that would make the report's figures firmer."""
    scope, steps = analyses.scope, list[str]()
    if not any(each.sources for each in analyses.fields):
        lack = f"{analyses.words.given[:-1]} of {name_field(analyses.rated[0])}"
        return [f"Code or map some {analyses.noun}s: none has a {lack} yet."]
    mapped = (field for mapper in analyses.mappers.values() for field in find_fields(scope.ledger, mapper))
    fields = {f.key: f for f in (*(f for each in analyses.fields for f in each.coded_fields), *mapped)}
    finals = map(analyses.ledger.sparse_finals, fields.values())
    if disputes := sum(int((each.disputed & scope.within[each.rows]).sum()) for each in finals):
        steps.append(f"Adjudicate the {count_of(disputes, 'open dispute')}.")
    if pending := int((scope.read_sample(scope.field).pending & scope.within).sum()):
        steps.append(
            f"Finish the latest wave, of {count_of(pending, analyses.noun)}. Until then the report leaves it out."
        )
    obstacles: dict[str, list[str]] = {}
    for each in (each for each in analyses.fields if each.mapper in each.corrections):
        for three in each.corrections[str(each.mapper)].boards[each.lead.key].systems:
            if (row := three.corrected).total and not has_figure(row) and row.reason:
                obstacles.setdefault(row.reason, []).append(row.place.name)
    if analyses.mapper in analyses.mixes and analyses.mapper not in analyses.corrections:
        mix = analyses.mixes[analyses.mapper]
        steps += [] if mix.obstacles == {} else mix.warnings[:1] if mix.obstacles is None else []
        obstacles |= mix.obstacles or {}
    elif not analyses.mapper and any(findings.list_doubts(analyses)) and FINAL in analyses.sources:
        draw = scope.suggest_step("rounds", "the Rounds page", "sample", "ROUND", "--per-system", "100", number=100)
        steps.append(Message("Finish the random round, or draw one ", BY_WAY_OF, draw, "."))
    return steps + [Message(f"No corrected figure for {list_some(names)}. ", why) for why, names in obstacles.items()]


def render_report(report: Report) -> str:
    style = (settings.TEMPLATES_FOLDER / "report" / "report.css").read_text(encoding="utf-8")
    sections = [
        Section("Methods paragraph", paragraphs=[report.paragraph]),
        *report.sections,
        Section("Methods in full", paragraphs=report.methods),
    ]
    numbered = list(zip(sections, accumulate((len(each.tables) for each in sections), initial=0), strict=False))
    return render_to_string(
        "report/report.html", {"report": report, "sections": numbered, "style": style, "synthetic": SYNTHETIC}
    )


def write_assets(report: Report, folder: Path, ending: str = "") -> list[Path]:
    """Each table as CSV and LaTeX, each chart as SVG, the prose as text and the figures as JSON.

    `ending` is added to every file's name.
    """
    sections = [*report.sections, report.extra]
    tables = [table for section in sections for table in section.tables]
    charts = [chart for section in sections for chart in section.charts]
    results = [text for section in report.sections for text in filter(None, [section.caution, *section.paragraphs])]
    prose = {"results": results, "methods": report.methods, "methods-paragraph": [report.paragraph]}
    stems = [*prose, "figures", *(table.name for table in tables), *(chart.name for chart in charts)]
    safe = safe_file_names([stem + ending for stem in stems])
    names = {stem: safe[stem + ending] for stem in stems}
    about = f"{report.study.name}, {report.coverage}"
    texts = {
        f"{names[stem]}.txt": "\n\n".join([f"{stem.capitalize().replace('-', ' ')}: {about}", *paragraphs]) + "\n"
        for stem, paragraphs in prose.items()
    }
    texts[f"{names['figures']}.json"] = write_json(report.figures) + "\n"
    texts |= {f"{names[table.name]}.tex": write_latex(table) for table in tables}
    texts |= {f"{names[chart.name]}.svg": chart.svg for chart in charts}
    for name, text in texts.items():
        write_text(folder / name, text)
    sheets = {folder / f"{names[table.name]}.csv": table for table in tables}
    for path, table in sheets.items():
        write_csv(table, path, {"Labels": table.labels, "Scope": report.coverage})
    return [*(folder / name for name in texts), *sheets]
