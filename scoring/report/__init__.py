"""A study's report, from one snapshot: one HTML file, and its tables and charts as files of their own."""

from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.template.loader import render_to_string

from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Rater, Study
from annotation.names import FINAL, pick_mapper
from annotation.storage.locks import read_snapshot
from annotation.storage.outputs import write_text
from annotation.tables import safe_file_names
from scoring.analyses.agreement import compare_raters
from scoring.analyses.audit import audit_mapper
from scoring.analyses.corrected import correct_systems
from scoring.analyses.scope import Scope, find_mappers
from scoring.display.files import write_csv, write_latex
from scoring.figures.evidence import BY_WAY_OF
from scoring.figures.rows import POOLED
from scoring.report import methods
from scoring.report.sections import (
    Section,
    report_audit,
    report_coders,
    report_corrected,
    report_coverage,
    report_measures,
    report_mixes,
    report_scores,
)


@dataclass(frozen=True)
class ReportOptions:
    mappers: list[str] | None = None
    """By default, the newest version of each."""
    split: str | None = None
    names: bool = False
    examples: bool = False
    seed: int = 0
    all_pairs: bool = False


@dataclass(frozen=True)
class Report:
    study: Study
    split: str | None
    summary: list[str]
    methods: list[str]
    sections: list[Section]


def build_report(study: Study, options: ReportOptions) -> Report:
    with read_snapshot():
        ledger = Ledger(study)
        if not len(ledger.responses):
            add = Scope(ledger).suggest_step("import", "the Import page", "import", "FILE")
            raise Refusal("There is nothing to report yet. Add responses ", BY_WAY_OF, add, ".")
        mappers = _choose_mappers(ledger, options.mappers)
        if not options.names:  # on the ledger's own copies, so that no figure or warning can know a name
            for number, coder in enumerate((r for r in ledger.raters if r.kind == Rater.Kind.CODER), 1):
                coder.name = f"Coder {number}"
        return _build(Scope(ledger, split=options.split, seed=options.seed), mappers, options)


def _choose_mappers(ledger: Ledger, names: list[str] | None) -> list[Rater]:
    return [pick_mapper(ledger.raters, name) for name in dict.fromkeys(names or (m.name for m in ledger.mappers))]


def _build(scope: Scope, mappers: list[Rater], options: ReportOptions) -> Report:
    ledger, key = scope.ledger, scope.field.key
    has_gold = scope.gold.given[scope.within].any()
    titles = [ledger.title(mapper) for mapper in mappers]
    # A judge of the criteria alone gives no score.
    readers = find_mappers(ledger, mappers, [scope.field])
    judges = [title for title in find_mappers(ledger, mappers, ledger.codebook.criteria) if title not in readers]
    scorers = [title for title in titles if title not in judges]
    corrections = {
        title: correct_systems(scope, [title], every_pair=options.all_pairs) for title in scorers if has_gold
    }
    sections = [report_corrected(title, results) for title, results in corrections.items()]
    sources = [*([FINAL] if scope.has_final_labels() else []), *scorers]
    sections += [report_scores(scope, source) for source in sources if has_gold]
    sections += report_measures(scope, mappers)
    sections += report_mixes(scope, sources) if ledger.codebook.subject == "prompt" else []

    coding = methods.describe_coding(ledger)
    if len(ledger.coders) > 1:
        between = compare_raters(scope)
        sections.append(report_coders(scope, between))
        coding += methods.describe_agreement("between coders", between.by_field()[key][POOLED])
    paragraphs = [
        methods.describe_data(ledger) + methods.describe_sampling(ledger),
        coding + methods.describe_finals(ledger),
    ]
    audits = [audit_mapper(scope, title) for title in titles]
    for mapper, audit in zip(mappers, audits, strict=True):
        sections.append(report_audit(scope, audit, examples=options.examples))
        own = audit.sample.field.key
        only = "" if own == key else f" of {own}"
        checked = methods.describe_agreement(f"with final labels{only}", audit.results.by_place()[POOLED])
        paragraphs.append(
            methods.describe_mapper(ledger, mapper)
            + (checked or ["It was not checked against final labels."])
            + list(filter(None, [audit.sample.tuning]))
        )
    sections.append(report_coverage(scope, [mapper for mapper in mappers if ledger.title(mapper) in scorers]))
    paragraphs.append(methods.describe_analysis(scope, corrections.values()))
    summary = [a.verdict.headline + f" (Criterion {a.sample.field.key}.)" * (a.sample.field.key != key) for a in audits]
    return Report(ledger.study, scope.split, summary, [" ".join(sentences) for sentences in paragraphs], sections)


def render_report(report: Report) -> str:
    style = (settings.TEMPLATES_FOLDER / "report" / "report.css").read_text(encoding="utf-8")
    return render_to_string("report/report.html", {"report": report, "style": style})


def write_assets(report: Report, folder: Path) -> list[Path]:
    """Each table as CSV and LaTeX, each chart as SVG, and the methods as text."""
    tables = [table for section in report.sections for table in section.tables]
    charts = [chart for section in report.sections for chart in section.charts]
    names = safe_file_names(list(dict.fromkeys([*(table.name for table in tables), *(chart.name for chart in charts)])))
    texts = {"methods.txt": "\n\n".join(report.methods) + "\n"}
    texts |= {f"{names[table.name]}.tex": write_latex(table) for table in tables}
    texts |= {f"{names[chart.name]}.svg": chart.svg for chart in charts}
    for name, text in texts.items():
        write_text(folder / name, text)
    sheets = {folder / f"{names[table.name]}.csv": table for table in tables}
    for path, table in sheets.items():
        write_csv(table, path)
    return [*(folder / name for name in texts), *sheets]
