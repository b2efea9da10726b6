"""The tables and charts of how good the labels are: agreement, audits and coverage."""

import numpy as np

from annotation.blinding import blind
from annotation.labels import FAILED, MISSING, State
from scoring.analyses.audit import Audit
from scoring.analyses.scope import name_gold
from scoring.display.charts.matrix import draw_matrix
from scoring.display.table import Line
from scoring.figures.coefficients import BRIEF
from scoring.figures.rows import POOLED, Figures
from scoring.report.findings import in_points
from scoring.report.reliability import lead_with_weights
from scoring.report.sections import NEW_CASES, Chart, Example, Layout, Section
from scoring.stats.agreement import COEFFICIENTS

EXAMPLES = 10


def add_reliability(layout: Layout, *, examples: bool) -> None:
    _add_coders(layout)
    for title in layout.analyses.titles:
        _add_audit(layout, title, examples=examples)
    _add_coverage(layout)


def _add_variants(layout: Layout, section: Section, name: str, caption: str, labels: str, pooled: Figures) -> None:
    """A line for each coefficient: design-weighted, as coded, and on targeted responses."""
    kinds = {
        "Design-weighted": pooled.under("weighted"),
        "As coded" + " (targeted included)" * bool(pooled.under("untargeted").find("agreement")): pooled,
        "Targeted responses": pooled.under("targeted"),
    }
    kinds = {
        title.replace("responses", layout.counted.lower()): own
        for title, own in kinds.items()
        if (raw := own.find("agreement")) and raw.n
    }
    lines: list[Line] = [
        [each.title, *rows] for key, each in COEFFICIENTS.items() if any(rows := [f.find(key) for f in kinds.values()])
    ]
    counts = "; ".join(f"{title.lower()}, n = {own['agreement'].n:,}" for title, own in kinds.items())
    layout.add(section, name, f"{caption}, {NEW_CASES}. Compared: {counts}", labels, ["Coefficient", *kinds], lines)


def _add_coefficients(
    layout: Layout, section: Section, name: str, caption: str, labels: str, kind: str, named: dict[str, Figures]
) -> None:
    keys = [key for key in BRIEF if any(own.find(key) for own in named.values())]
    weighted = [title for title, own in named.items() if "weighted" in own.prefix]
    partly = len(weighted) < len(named)
    lines: list[Line] = [
        [title + " (design-weighted)" * (partly and title in weighted), own["agreement"].n, *map(own.find, keys)]
        for title, own in named.items()
    ]
    caption = f"{caption} by {kind.lower()}{', design-weighted' * (not partly)}, {NEW_CASES}"
    layout.add(
        section, name, caption, labels, [kind, layout.counted, *(COEFFICIENTS[key].title for key in keys)], lines
    )


def _add_coders(layout: Layout) -> None:
    ledger, fields, key = layout.scope.ledger, layout.analyses.between_coders, layout.scope.field.key
    section, labels = layout.begin("Agreement between coders", bool(fields)), "coders’ independent ratings"
    if key in fields:
        _add_variants(layout, section, "coder-agreement", f"Agreement between coders on {key}", labels, fields[key])
    if set(fields) - {key}:
        named = {key: lead_with_weights(own) for key, own in fields.items()}
        _add_coefficients(
            layout, section, "coder-agreement-by-field", "Agreement between coders", labels, "Field", named
        )
    given = ledger.sparse_labels([layout.scope.field], ledger.coders)
    counts = np.bincount(
        given.raters[(given.values >= 0) & layout.scope.answered[given.rows]], minlength=len(ledger.coders)
    )
    volumes: list[Line] = [
        [ledger.title(coder), n] for coder, n in zip(ledger.coders, counts.tolist(), strict=True) if n
    ]
    layout.add(section, "coders", f"Coders of {key}", labels, ["Coder", f"{layout.counted} rated"], volumes)


def _add_audit(layout: Layout, title: str, *, examples: bool) -> None:
    analyses, audit, name = layout.analyses, layout.analyses.audits[title], layout.analyses.name(title)
    field, labels, places = audit.sample.field, f"{name} against people’s final labels", analyses.check(title)
    section = layout.begin(f"Audit of {name}")
    if fields := analyses.checked_fields.get(title):
        _add_coefficients(layout, section, f"audit-by-field-{title}", "Agreement", labels, "Field", fields)
    if POOLED not in places:
        return
    section.examples += _pick_examples(layout, audit) if examples else []
    # A judge's audit is of one criterion, which says little of the others.
    section = section if title in analyses.scorers else layout.extra
    lead, pooled, about = places.pop(POOLED), audit.results.by_place()[POOLED], f"Agreement on {field.key}"
    _add_variants(layout, section, f"audit-{title}", about, labels, pooled)
    bounds: list[Line] = [
        [r.title, r] for key in ("agreement", "cohen_kappa") for r in lead.find_bounds(lead.find(key))
    ]
    layout.add(
        section,
        f"audit-bounds-{title}",
        f"{about}, if every open dispute went one way",
        labels,
        ["Measure", "Value"],
        bounds,
    )
    if len(audit.results.by_place()) > 2:
        named = {place.name: own for place, own in places.items()}
        _add_coefficients(layout, section, f"audit-by-system-{title}", about, labels, "System", named)
    rows = [lead.find(f"held_out_{name}") for name in ("coder", "mapper", "difference")]
    rows += [pooled.find(key) for key in ("alt_test_winning_rate", "alt_test_advantage")]
    rows += [in_points(pooled["system_gap"])]
    tests: list[Line] = [
        [r.title + ", adjusted for all pairs" * (r.method == "newcombe") + ", points" * (r.unit == "points"), r]
        for r in rows
        if r and r.value is not None
    ]
    caption = f"Further tests of the mapper on {field.key}, {NEW_CASES}"
    layout.add(
        section,
        f"audit-tests-{title}",
        caption,
        f"{name}, coders’ ratings and final labels",
        ["Measure", "Value"],
        tests,
    )
    names, counts = [field.title_of(code) for code in field.outcomes], audit.confusion().astype(int).tolist()
    svg = draw_matrix(
        f"{field.key}, as coded", ("Final label", "Mapper"), names, names, counts, note=layout.note(labels)
    )
    section.charts.append(Chart(f"audit-{title}", svg))


def _pick_examples(layout: Layout, audit: Audit) -> list[Example]:
    scope, sample, responses = layout.scope, audit.sample, layout.scope.ledger.responses
    if sample.by_grade:
        return []
    wrong = np.flatnonzero(scope.answered & sample.compared & (sample.labels != sample.finals))
    rows = np.random.default_rng(scope.design.seed).permutation(wrong)[:EXAMPLES].tolist()
    views = blind(scope.ledger.study, responses.ids[rows].tolist())
    names = [sample.field.title_of(code) for code in sample.field.outcomes]
    return [
        Example(
            ("People" if layout.analyses.noun == "prompt" else f"{responses.system[row]}: people")
            + f" chose {names[sample.finals[row]]}, the mapper {names[sample.labels[row]]}",
            views[responses.ids[row]].prompt,
            views[responses.ids[row]].response,
        )
        for row in rows
    ]


def _add_coverage(layout: Layout) -> None:
    analyses, ledger, field = layout.analyses, layout.scope.ledger, layout.scope.field
    responses, finals, section = ledger.responses, ledger.finals(field), layout.begin("Coverage")
    prompts, answered = analyses.noun == "prompt", ~responses.failed
    columns = {layout.counted: np.ones(len(responses), bool)}
    columns |= {} if prompts else {"Failed generations": responses.failed, "Without gold": ~layout.scope.gold.given}
    columns |= {"Final labels": (finals.labels >= 0) & answered, "Open disputes": finals.disputed}
    if (waiting := finals.states == State.WAITING)[layout.scope.within].any():
        columns["Short of ratings"] = waiting
    groups = (
        layout.scope.group_answers(analyses.mix_by)[bool(analyses.mix_by) :]
        if prompts
        else layout.scope.group_systems()
    )
    named = {"All prompts" if group.place == POOLED else group.name: group.rows for group in groups}
    lines: list[Line] = [[name, *(int(mask[rows].sum()) for mask in columns.values())] for name, rows in named.items()]
    kind = "Group" if prompts else "System"
    layout.add(
        section,
        "coverage",
        f"{layout.counted}, and their labels of {field.key}",
        "people’s final labels",
        [kind, *columns],
        lines,
    )
    failures: list[Line] = []
    for title in analyses.scorers:
        labels = ledger.labels(analyses.mappers[title], field)
        for name, rows in named.items():
            lacking = rows[(labels[rows] < 0) & answered[rows]]
            for gold in responses.gold.take(lacking).present():
                own = labels[lacking[responses.gold.equals(gold)[lacking]]]
                counts = (int((own == cause).sum()) for cause in (FAILED, MISSING))
                failures.append([analyses.name(title), name, name_gold(field, gold) or "none", *counts])
    caption, header = (
        f"{layout.counted} without a mapper’s label of {field.key}",
        ["Mapper", kind, "Gold", "Failed", "Not mapped"],
    )
    layout.add(section, "mapper-failures", caption, ", ".join(map(analyses.name, analyses.scorers)), header, failures)
