"""The tables and charts of how good the labels are: agreement, audits and coverage."""

import numpy as np

from annotation.blinding import blind
from annotation.codebook import ChoiceField, Field, MultipleField, RubricScore
from annotation.codebook.rubric import is_composite
from annotation.labels import FAILED, MISSING, Column, State
from scoring.analyses.audit import Audit
from scoring.analyses.audit.tables import tabulate_biases
from scoring.analyses.scope import name_gold
from scoring.analyses.units import AllCriteria
from scoring.display.charts.matrix import draw_matrix
from scoring.display.table import Line
from scoring.figures.coefficients import BRIEF, about_label, find_scale, list_coefficients
from scoring.figures.rows import POOLED, Figures, Row
from scoring.report.findings import in_points
from scoring.report.reliability import lead_with_weights, show
from scoring.report.scored import count_compared, read_check
from scoring.report.sections import NEW_CASES, Chart, Outline, Quotation, Section
from scoring.report.words import Words, name_field
from scoring.stats.agreement import COEFFICIENTS

EXAMPLES = 10
ON_GRADES = ("agreement", "cohen_kappa", "ac1", "macro_f1")
CODERS = "coders’ independent ratings"


def add_reliability(outline: Outline, *, examples: bool) -> None:
    analyses = outline.analyses
    _add_coders(outline)
    for title in analyses.titles:
        name = analyses.name(title)
        section = outline.begin(f"Audit of {name}")
        if fields := analyses.checked_fields.get(title):
            labels = f"{name} against people’s final labels"
            _add_coefficients(outline, section, f"audit-by-field-{title}", "Agreement", labels, "Field", fields)
        for index, audit in enumerate(analyses.audits[title]):
            stem = title + f"-{audit.sample.field.key}" * bool(index)
            if POOLED in read_check(audit):
                section.examples += _pick_examples(outline, audit) if examples else []
                _add_audit(outline, section if analyses.is_told(audit) else outline.extra, audit, stem)
            if audit.biases:
                table, labels = tabulate_biases(audit), f"{name}, and any final labels"
                caption = f"Position and length in the verdicts on {audit.about}, {NEW_CASES}"
                outline.add(
                    section, f"audit-bias-{stem}", caption, labels, [x.title for x in table.columns], table.lines
                )
    section = outline.begin("Coverage")
    for each in analyses.fields:
        _add_coverage(outline.about(each), section)


def _name_compared(field: Field) -> str:
    return f"{field.key}, as a whole set" if isinstance(field, MultipleField) else name_field(field)


def _name_unit(row: Row) -> str:
    return ", points" * (row.unit == "points")


def _add_variants(
    outline: Outline, section: Section, name: str, caption: str, labels: str, field: Field, pooled: Figures
) -> None:
    """A line for each coefficient: design-weighted, as coded, and on targeted responses."""
    kinds = {
        "Design-weighted": pooled.under("weighted"),
        "As coded" + " (targeted included)" * bool(count_compared(pooled.under("untargeted"))): pooled,
        f"Targeted {outline.counted.lower()}": pooled.under("targeted"),
    }
    kinds = {title: own for title, own in kinds.items() if count_compared(own)}
    lines: list[Line] = []
    for key, title in ({key: each.title for key, each in COEFFICIENTS.items()} | {"macro_f1": "Mean F1"}).items():
        rows = [(row := own.find(key)) and show(field, row) for own in kinds.values()]
        lines += [[title + _name_unit(first), *rows] for first in [*filter(None, rows)][:1]]
    unit = " grades" * isinstance(field, AllCriteria)
    counts = "; ".join(f"{title.lower()}, n = {count_compared(own):,}{unit}" for title, own in kinds.items())
    outline.add(section, name, f"{caption}, {NEW_CASES}. Compared: {counts}", labels, ["Coefficient", *kinds], lines)


def _add_coefficients(
    outline: Outline,
    section: Section,
    name: str,
    caption: str,
    labels: str,
    kind: str,
    named: dict[str, Figures],
    field: Field | None = None,
) -> None:
    """Without `field`, the lines are fields that are coded with labels."""
    wanted = list_coefficients(field, brief=True) if field else BRIEF
    wanted = ON_GRADES if isinstance(field, AllCriteria) else wanted
    rows = {
        key: [(r := own.find(key)) and (show(field, r) if field else r) for own in named.values()] for key in wanted
    }
    columns = {
        (COEFFICIENTS[key].title if key in COEFFICIENTS else "Mean F1") + _name_unit(first): own
        for key, own in rows.items()
        for first in [*filter(None, own)][:1]
    }
    weighted = [title for title, own in named.items() if "weighted" in own.prefix]
    partly = len(weighted) < len(named)
    lines: list[Line] = [
        [title + " (design-weighted)" * (partly and title in weighted), count_compared(own), *figures]
        for (title, own), *figures in zip(named.items(), *columns.values(), strict=True)
    ]
    caption = f"{caption} by {kind.lower()}{', design-weighted' * (not partly)}, {NEW_CASES}"
    counted = "Grades" if isinstance(field, AllCriteria) else outline.counted
    outline.add(section, name, caption, labels, [kind, counted, *columns], lines)


def _add_labels(
    outline: Outline, section: Section, name: str, labels: str, field: Field, figures: Figures, titles: dict[str, str]
) -> None:
    """A line for each label of a multiple field. `titles` are the figures', by their names."""
    rows = {
        title: [
            figures.find(key, *(about_label(code) if key in COEFFICIENTS else [code])) for code in field.domain[:-1]
        ]
        for key, title in titles.items()
    }
    columns = {title: own for title, own in rows.items() if any(own)}
    lines = [[label.title, *own] for label, *own in zip(field.labels, *columns.values(), strict=True)]
    weighted = ", design-weighted" * ("weighted" in figures.prefix)
    caption = f"Agreement on whether each label of {field.key} applies, over all systems{weighted}, {NEW_CASES}"
    outline.add(section, name, caption, labels, ["Label", *columns], lines if columns else [])


def _name_by_label(audit: Audit) -> str:
    return f"audit-by-label-{audit.sample.title}-{audit.sample.field.key}"


def add_each_label(outline: Outline, section: Section, audit: Audit) -> None:
    """How reliable the mapper is on each label of a multiple field."""
    if figures := read_check(audit).get(POOLED):
        title, field = audit.sample.title, audit.sample.field
        titles = {key: COEFFICIENTS[key].title for key in BRIEF[:2]} | {"recall": "Recall", "precision": "Precision"}
        labels = f"{outline.analyses.name(title)} against people’s final labels"
        _add_labels(outline, section, _name_by_label(audit), labels, field, figures, titles)


def _add_coders(outline: Outline) -> None:
    analyses, ledger, fields = outline.analyses, outline.scope.ledger, outline.analyses.between_coders
    section, first = outline.begin("Agreement between coders", bool(fields)), analyses.rated[0]
    for key, field in ((key, field) for key, field in analyses.behind.items() if key in fields):
        name, caption = "coder-agreement" + f"-{key}" * (key != first.key), "Agreement between coders on"
        _add_variants(outline, section, name, f"{caption} {_name_compared(field)}", CODERS, field, fields[key])
        if isinstance(field, MultipleField):
            titles = {key: COEFFICIENTS[key].title for key in BRIEF}
            _add_labels(outline, section, f"{name}-by-label", CODERS, field, lead_with_weights(fields[key]), titles)
    named = analyses.keep_labelled({key: lead_with_weights(own) for key, own in fields.items()})
    if set(named) - set(analyses.behind):
        caption = "Agreement between coders"
        _add_coefficients(outline, section, "coder-agreement-by-field", caption, CODERS, "Field", named)
    given = ledger.sparse_labels([outline.scope.field], ledger.coders)
    counts = np.bincount(
        given.raters[(given.values >= 0) & outline.scope.answered[given.rows]], minlength=len(ledger.coders)
    )
    volumes: list[Line] = [
        [ledger.title(coder), n] for coder, n in zip(ledger.coders, counts.tolist(), strict=True) if n
    ]
    outline.add(
        section, "coders", f"Coders of {name_field(first)}", CODERS, ["Coder", f"{outline.counted} rated"], volumes
    )


def _add_audit(outline: Outline, section: Section, audit: Audit, stem: str) -> None:
    field, name, places = audit.sample.field, outline.analyses.name(audit.sample.title), read_check(audit)
    labels, about = f"{name} against {Words.of(field).final}", f"Agreement on {_name_compared(field)}"
    lead, pooled = places.pop(POOLED), audit.results.by_place()[POOLED]
    _add_variants(outline, section, f"audit-{stem}", about, labels, field, pooled)
    ends = [
        show(field, r) for key in (find_scale(field).bounded, "cohen_kappa") for r in lead.find_bounds(lead.find(key))
    ]
    caption, bounds = f"{about}, if every open dispute went one way", list[Line]([r.title, r] for r in ends)
    outline.add(section, f"audit-bounds-{stem}", caption, labels, ["Measure", "Value"], bounds)
    about += "," * isinstance(field, MultipleField)
    if len(audit.results.by_place()) > 2:
        named = {place.name: own for place, own in places.items()}
        _add_coefficients(outline, section, f"audit-by-system-{stem}", about, labels, "System", named, field)
    if tags := {
        str(tag.group): own.under(*lead.prefix) for tag, own in outline.analyses.read_tags(audit).by_place().items()
    }:
        _add_coefficients(outline, section, f"audit-by-tag-{stem}", about, labels, "Tag", tags, field)
    _add_effects(outline, section, audit, stem, labels)
    rows = [lead.find(f"held_out_{name}") for name in ("coder", "mapper", "difference")]
    rows += [pooled.find(key) for key in ("alt_test_winning_rate", "alt_test_advantage")]
    rows += [in_points(pooled["system_gap"]), *(pooled.find("system_tau", *each.mean.about) for each in audit.effects)]
    tests: list[Line] = [
        [r.title + ", adjusted for all pairs" * (r.method in ("newcombe", "mean_gap")) + _name_unit(r), r]
        for r in (show(field, row) for row in rows if row and row.value is not None)
    ]
    caption = f"Further tests of the mapper on {_name_compared(field)}, {NEW_CASES}"
    sources = f"{name}, coders’ ratings and final {Words.of(field).one}s"
    outline.add(section, f"audit-tests-{stem}", caption, sources, ["Measure", "Value"], tests)
    if isinstance(field, ChoiceField):
        names, counts = [field.title_of(code) for code in field.outcomes], audit.confusion().astype(int).tolist()
        sides, title = (f"Final {Words.of(field).one}", "Mapper"), field.title if audit.sample.by_grade else field.key
        svg = draw_matrix(f"{title}, as coded", sides, names, names, counts, note=outline.note(labels))
        section.charts.append(Chart(f"audit-{stem}", svg))
    elif isinstance(field, MultipleField) and all(x.name != _name_by_label(audit) for x in outline.results.tables):
        add_each_label(outline, section, audit)


def _add_effects(outline: Outline, section: Section, audit: Audit, stem: str, labels: str) -> None:
    """What the mapper does to the scores that need no gold. Of several labels' shares, only pooled."""
    field, places, lines, unit = audit.sample.field, read_check(audit), list[Line](), ""
    by_system = len(places) > 2 and not isinstance(field, MultipleField)
    for effect in audit.effects:
        for place, own in places.items():
            found = (own.find(name, *effect.mean.about) for name in ("mapper_mean", "people_mean", "mean_error"))
            if (rows := [show(field, row) for row in found if row]) and (by_system or place == POOLED):
                lines.append([effect.mean.title, place.system or "All systems", rows[0].n, *rows])
                unit = _name_unit(rows[2])
    columns = ["Score", "System", outline.counted, "Mapper", "People", f"Mapper less people{unit}"]
    weighted = ", design-weighted" * bool(audit.sample.weighted)
    caption = f"Scores on the {outline.counted.lower()} that both the mapper and people rated{weighted}, {NEW_CASES}"
    outline.add(section, f"audit-means-{stem}", caption, labels, columns, lines)


def _pick_examples(outline: Outline, audit: Audit) -> list[Quotation]:
    """A rubric's are of its criteria, and not of their sum."""
    scope, sample, responses, field = outline.scope, audit.sample, outline.scope.ledger.responses, audit.sample.field
    wrong = np.flatnonzero(sample.answered & sample.compared & (sample.labels != sample.finals))
    units = np.random.default_rng(scope.design.seed).permutation(wrong)[: 0 if field.derived else EXAMPLES]
    views, examples = blind(scope.ledger.study, responses.ids[sample.owners[units]].tolist()), []
    for unit, row in zip(units.tolist(), sample.owners[units].tolist(), strict=True):
        final, own = (field.title_of(field.decode(side[unit])) for side in (sample.finals, sample.labels))
        who = "People" if outline.analyses.noun == "prompt" else f"{responses.system[row]}: people"
        found = (
            f"’s final value is {float(final):.4g}, the mapper’s {own}"
            if field.averages and sample.finals[unit] < field.no_answer
            else f" chose {final}, the mapper {own}"
        )
        about = f"“{scope.ledger.criteria.name(unit)}”" if sample.by_grade else field.key
        view, on = views[responses.ids[row]], f", on {about}" * (sample.by_grade or len(outline.analyses.behind) > 1)
        prompt = "\n\n".join([view.prompt, *(f"{panel.name}: {panel.text}" for panel in view.panels if panel.text)])
        sides = "\n\n".join(f"Response {side}:\n{text}" for side, text in zip("AB", view.sides, strict=False))
        examples.append(Quotation(who + found + on, prompt, sides or view.response))
    return examples


def _add_coverage(outline: Outline, section: Section) -> None:
    analyses, scored, ledger, field = outline.analyses, outline.scored, outline.scope.ledger, outline.scope.field
    responses, finals, words, scope = ledger.responses, ledger.finals(field), scored.words, outline.scope.narrow(field)
    prompts, answered = analyses.noun == "prompt", ~responses.failed
    with_gold = analyses.takes_gold and scope.against_gold and (scope.scorable or not prompts)
    columns = {outline.counted: np.ones(len(responses), bool)}
    columns |= (
        {} if prompts else {"With a failed generation" if scored.on_pairs else "Failed generations": responses.failed}
    )
    columns |= {"Without gold": ~scope.gold.given} if with_gold and not prompts else {}
    graded = isinstance(field, RubricScore)
    columns["Every grade final" if graded else f"Final {words.one}s"] = (finals.labels >= 0) & answered
    columns["With an open dispute" if graded else "Open disputes"] = finals.disputed
    if (waiting := finals.states == State.WAITING)[scope.within].any():
        columns["Short of ratings"] = waiting
    groups = scope.group_answers(analyses.mix_by)[bool(analyses.mix_by) :] if prompts else scope.group_systems()
    named = {"All prompts" if group.place == POOLED else group.name: group.rows for group in groups}
    lines: list[Line] = [[name, *(int(mask[rows].sum()) for mask in columns.values())] for name, rows in named.items()]
    kind, of = "Group" if prompts else "System", f"for {scored.phrase()}" if is_composite(field) else f"of {field.key}"
    twice = ". A pair counts for both its systems" * scored.on_pairs
    outline.add(
        section,
        "coverage",
        f"{outline.counted}, and their {words.one}s {of}{twice}",
        words.final,
        [kind, *columns],
        lines,
    )
    failures: list[Line] = []
    for title in scored.scorers:
        labels = ledger.mixture(scored.list_names(title), field)[0]
        for name, rows in named.items():
            lacking = rows[(labels[rows] < 0) & answered[rows]]
            golds = responses.gold.take(lacking) if with_gold else Column.of([""] * len(lacking))
            for gold in golds.present():
                own = labels[lacking[golds.equals(gold)]]
                counts = (int((own == cause).sum()) for cause in (FAILED, MISSING))
                failures.append([scored.name(title), name, *[name_gold(field, gold) or "none"] * with_gold, *counts])
    lack = "a mapper’s grade of every criterion" if graded else f"a mapper’s {words.given[:-1]} {of}"
    header, labels_of = (
        ["Mapper", kind, *["Gold"] * with_gold, "Failed", "Not mapped"],
        map(scored.name, scored.scorers),
    )
    outline.add(
        section, "mapper-failures", f"{outline.counted} without {lack}{twice}", ", ".join(labels_of), header, failures
    )
