"""The report's sections: which of each analysis's tables and charts it holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from annotation.blinding import blind
from annotation.labels import FAILED, MISSING
from annotation.models import Rater
from annotation.names import FINAL
from scoring.analyses import corrected, measures, scores
from scoring.analyses.agreement import read_panel, tabulate_coefficients
from scoring.analyses.audit import Audit, summarise_fields
from scoring.analyses.audit.tables import list_held_out, tabulate_rows
from scoring.analyses.mix import measure_mix
from scoring.analyses.mix_tables import plot_mix, tabulate_shares
from scoring.analyses.scope import Scope, find_breakdown, find_mappers
from scoring.display.charts.leaderboard import draw_leaderboard
from scoring.display.charts.matrix import draw_matrix
from scoring.display.table import Cell, Content, Table
from scoring.figures.agreement import BRIEF
from scoring.figures.corrected import Corrected
from scoring.figures.differences import ABRIDGED
from scoring.figures.rows import POOLED, Figures, Results
from scoring.figures.scores import list_statistics
from scoring.stats.agreement import COEFFICIENTS

EXAMPLES = 10
COLUMNS = 5  # what fits across a page


@dataclass(frozen=True)
class Chart:
    name: str
    svg: str


@dataclass(frozen=True)
class Example:
    caption: str
    prompt: str
    response: str


@dataclass
class Section:
    """Shown in the order of these attributes."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    lists: dict[str, list[str]] = field(default_factory=dict)
    charts: list[Chart] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def report_corrected(mapper: str, results: Corrected) -> Section:
    section = Section(f"Leaderboard by {mapper}, raw and corrected", cautions=results.warnings)
    section.paragraphs.append(
        "A corrected score estimates what people would have found had they coded every response. "
        "The plot and the score tables give 95% intervals for new cases like these."
    )
    section.paragraphs += [ABRIDGED] * results.abridged
    accuracy = results.boards["accuracy"]
    section.charts.append(Chart(f"leaderboard-{mapper}", draw_leaderboard(accuracy)))
    tables = {key: corrected.tabulate_board(board, f"{key}-{mapper}") for key, board in results.boards.items()}
    section.tables += [tables.pop(key) for key in scores.HEADLINE]
    if rates := [[Cell(table.caption), *line] for table in tables.values() for line in table.lines]:
        first, *others = section.tables[0].columns
        section.tables.append(Table("Rates", ["Rate", first.title, *others], rates, name=f"rates-{mapper}"))
    averages = corrected.tabulate_averages(results, f"average-correction-{mapper}")
    section.tables.insert(0 if results.few_labels else len(section.tables), averages)
    section.tables += filter(None, [corrected.tabulate_gaps(accuracy, f"pairs-{mapper}")])
    return section


def report_scores(scope: Scope, source: str) -> Section:
    """Uncorrected scores from one source, with each system's gold-by-label matrix."""
    results = scores.score_systems(scope, [source], by=find_breakdown(scope.ledger), by_label=True, check=[])
    section = Section(f"Scores from {_name_labels([source])}", cautions=results.warnings)
    places, statistics = list(results.by_place().values()), list_statistics(scope.ledger.codebook)
    for number, start in enumerate(range(0, len(statistics), COLUMNS), 1):
        section.tables.append(
            scores.tabulate_scores(places, statistics[start:][:COLUMNS], name=f"scores-{source}-{number}")
        )
    names = [scope.field.title_of(code) for code in scope.field.outcomes]
    for figures in (figures for figures in places if not figures.place.group):
        cells, name = scores.read_confusions(scope.field, figures), figures.place.name
        weighted = bool(cells) and figures["accuracy"].numerator is None
        amounts = [[(cell.value or 0) * cell.n if weighted else cell.numerator or 0 for cell in row] for row in cells]
        title, sides = name + ", design-weighted" * weighted, ("Gold", "Label" + ", % of the row" * weighted)
        svg = draw_matrix(
            title, sides, names[:-1], names, amounts or [[0] * len(names)] * len(names[1:]), shares=weighted
        )
        section.charts.append(Chart(f"confusion-{source}-{name}", svg))
    return section


def _name_labels(names: list[str]) -> str:
    return "final labels" if names == [FINAL] else f"the labels of {', then '.join(names)}, uncorrected"


def report_measures(scope: Scope, mappers: Sequence[Rater]) -> list[Section]:
    ledger = scope.ledger
    if not ledger.codebook.measures:
        return []
    readers = find_mappers(ledger, mappers, [scope.field])
    chains = [names for names in measures.chain_mappers(ledger, mappers) if names[0] in readers or not readers]
    people = [[FINAL]] if scope.has_final_labels() or not chains else []
    return [_report_measures(scope, names) for names in [*chains, *people]]


def _report_measures(scope: Scope, names: list[str]) -> Section:
    results, stem = measures.measure_systems(scope, names, find_breakdown(scope.ledger)), "-".join(names)
    section = Section(f"Measures from {_name_labels(names)}", cautions=list(results.warnings))
    section.paragraphs.append("Each field comes from the first source that has it. Intervals are 95%, for new cases.")
    places = [figures for place, figures in results.by_place().items() if place.system]
    for measure in scope.ledger.codebook.measures:
        if all(figures[measure.key].value is None for figures in places):
            section.cautions += dict.fromkeys(f"{measure.title} is undefined. {f[measure.key].reason}" for f in places)
        else:
            section.tables.append(measures.tabulate_measure(places, measure, f"measure-{measure.key}-{stem}"))
    section.tables += filter(None, [measures.list_criteria(results, f"criteria-{stem}")])
    return section


def report_mixes(scope: Scope, sources: Sequence[str]) -> list[Section]:
    """The first field's shares, from each source that has labelled it."""
    sections = []
    for source in sources:
        if (scope.ledger.source(source, scope.field)[scope.answered] >= 0).any():
            mix, name = measure_mix(scope, [source], by=find_breakdown(scope.ledger)), f"mix-{source}"
            charts, tables = [Chart(name, plot_mix(mix))], [tabulate_shares(mix, name)]
            sections.append(Section(mix.heading[0], charts=charts, tables=tables, cautions=mix.warnings))
    return sections


def report_coders(scope: Scope, results: Results) -> Section:
    ledger, section = scope.ledger, Section("Agreement between coders", cautions=results.warnings)
    fields = {key: places[POOLED] for key, places in results.by_field().items()}
    key = scope.field.key
    section.tables.append(_tabulate_variants(f"Independent ratings of {key}", fields[key], "coder-agreement"))
    if len(fields) > 1:
        lines = list(fields.items())
        section.tables.append(tabulate_coefficients("By field", "Field", lines, BRIEF, name="coder-agreement-by-field"))
    counts = np.bincount(read_panel(scope, scope.field).raters, minlength=len(ledger.coders)).tolist()
    volumes = list(zip(map(ledger.title, ledger.coders), counts, strict=True))
    section.tables.append(Table("Coders", ["Coder", "Responses rated"], volumes, name="coders"))
    return section


def _tabulate_variants(caption: str, pooled: Figures, name: str) -> Table:
    """A line for each coefficient: as coded, design-weighted and on targeted responses."""
    kinds = {
        "As coded": pooled,
        "Design-weighted": pooled.under("weighted"),
        "Targeted responses": pooled.under("targeted"),
    }
    kinds = {title: figures for title, figures in kinds.items() if (raw := figures.find("agreement")) and raw.n}
    lines: list[list[Content]] = [
        [each.title, *rows] for key, each in COEFFICIENTS.items() if any(rows := [f.find(key) for f in kinds.values()])
    ]
    counts = ", ".join(f"{figures['agreement'].n:,} {title.lower()}" for title, figures in kinds.items())
    return Table(f"{caption} (n = {counts or 0})", ["Coefficient", *kinds], lines, name=name)


def report_audit(scope: Scope, audit: Audit, *, examples: bool) -> Section:
    field, title, tables = audit.sample.field, audit.sample.title, []
    findings = {heading: lines for heading, lines in audit.verdict.sections.items() if lines}
    section = Section(f"Audit of {title}", [audit.verdict.headline], findings, cautions=audit.results.warnings)
    pooled, *systems = audit.results.by_place().values()
    bounds = [row for name in ("agreement", "cohen_kappa") for row in pooled.find_bounds(pooled[name])]
    tables.append(
        tabulate_rows("Against final labels, if every open dispute went one way", bounds, f"audit-bounds-{title}")
    )
    if (counts := audit.confusion().astype(int)).any():
        names = [field.title_of(code) for code in field.outcomes]
        svg = draw_matrix(f"{title} against final labels", ("Final label", "Mapper"), names, names, counts.tolist())
        section.charts.append(Chart(f"audit-{title}", svg))
        tables.append(_tabulate_variants("Against final labels", pooled, f"audit-{title}"))
        lines = [(figures.place.name, figures) for figures in systems if len(systems) > 1]
        tables.append(
            tabulate_coefficients("By system, as coded", "System", lines, BRIEF, name=f"audit-by-system-{title}")
        )
    if len(scope.ledger.codebook.fields) > 1:
        section.paragraphs.append(f"This section is about {field.key}, except for the table by field.")
        lines = list(summarise_fields(scope, title).items())
        tables.append(tabulate_coefficients("By field", "Field", lines, BRIEF, name=f"audit-by-field-{title}"))
    fair = list_held_out(audit, "coder", "mapper")
    fair += [pooled[name] for name in ("alt_test_winning_rate", "alt_test_advantage", "system_gap")]
    fair = [row for row in fair if row.value is not None]
    tables.append(tabulate_rows("Against coders, and between systems", fair, f"audit-tests-{title}"))
    section.tables, section.examples = list(filter(None, tables)), _pick_examples(scope, audit) if examples else []
    return section


def _pick_examples(scope: Scope, audit: Audit) -> list[Example]:
    sample, responses = audit.sample, scope.ledger.responses
    wrong = np.flatnonzero(scope.answered & sample.compared & (sample.labels != sample.finals))
    rows = np.random.default_rng(scope.design.seed).permutation(wrong)[:EXAMPLES].tolist()
    views = blind(scope.ledger.study, responses.ids[rows].tolist())
    names = [sample.field.title_of(code) for code in sample.field.outcomes]
    return [
        Example(
            f"{responses.system[row]}: "
            f"people chose {names[sample.finals[row]]}, the mapper {names[sample.labels[row]]}",
            views[responses.ids[row]].prompt,
            views[responses.ids[row]].response,
        )
        for row in rows
    ]


def report_coverage(scope: Scope, mappers: Sequence[Rater]) -> Section:
    ledger, responses, field = scope.ledger, scope.ledger.responses, scope.field
    finals, answered = ledger.finals(field), ~responses.failed
    columns = {
        "Responses": np.ones(len(responses), bool),
        "Failed generations": responses.failed,
        "Without gold": ~scope.gold.given,
        "Final labels": (finals.labels >= 0) & answered,
        "Open disputes": finals.disputed,
    }
    groups, failures = scope.group_systems(), list[list[Content]]()
    for mapper in mappers:
        labels = ledger.labels(mapper, field)
        for group in groups:
            lacking = group.rows[(labels[group.rows] < 0) & answered[group.rows]]
            for gold in responses.gold.take(lacking).present():
                own = labels[lacking[responses.gold.equals(gold)[lacking]]]
                counts = (int((own == kind).sum()) for kind in (FAILED, MISSING))
                failures.append([ledger.title(mapper), group.name, field.title_of(gold) or "none", *counts])
    rows: list[list[Content]] = [
        [group.name, *(int(mask[group.rows].sum()) for mask in columns.values())] for group in groups
    ]
    section = Section("Coverage and failures", tables=[Table("Responses", ["System", *columns], rows, name="coverage")])
    if failures:
        header = ["Mapper", "System", "Gold", "Failed", "Not mapped"]
        section.tables.append(Table("Responses without a mapper’s label", header, failures, name="mapper-failures"))
    elif mappers:
        section.paragraphs.append("Every response that a system gave has a label from each mapper in this report.")
    return section
