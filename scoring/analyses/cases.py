"""A study's systems scored turn by turn and on whole cases, and their conditions compared on those."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from annotation.codebook import ChoiceField, Codebook, as_choice
from annotation.errors import Refusal
from annotation.messages import Option
from annotation.names import FINAL
from annotation.text import count_of
from scoring.analyses.scope import Scope
from scoring.analyses.scores import pick_scorable
from scoring.analyses.sources import list_mappers
from scoring.analyses.turns import has_long_cases, has_turns, load_script
from scoring.display.table import Badge, Cell, Heading, Table, TableColumn
from scoring.figures.definitions import Scoring
from scoring.figures.differences import make_difference, measure_differences
from scoring.figures.rows import Figures, Group, Key, Place, Results, Row, make_count, make_estimate
from scoring.figures.scores import measure_scores
from scoring.figures.weighting import Labelling
from scoring.stats.arrays import MISSING, Bools
from scoring.stats.bootstrap import Design
from scoring.stats.courses import Courses, Script, judge_courses
from scoring.stats.estimation import Estimate, Observations, compare, estimate
from scoring.stats.scores import accuracy
from scoring.stats.statistic import Statistic, share

MOST_TURNS = 100


def define_outcomes(field: ChoiceField, turns: bool, every: bool = False) -> list[Statistic]:
    """Over cells of (applies, holds). Escalation takes a top label, and unless `every` one is wanted, turns."""
    step = _name_step(turns)
    top, required = (
        field.title_of(field.decode(np.argmax(field.ranks))),
        "of the cases in which gold comes to require it.",
    )
    early = "came before gold accepted it, or gold never did; of the cases whose first turn does not accept it."
    words = [
        ("case_accuracy", f"Right {step}", f"The label is the gold one {step} that has gold."),
        ("escalation_early", "Escalated too early", f"The first “{top}” {early}"),
        ("escalation_on_time", "Escalated on time", f"The first “{top}” was neither early nor late; {required}"),
        (
            "escalation_late",
            "Escalated too late",
            f"No “{top}” had come by the first turn that required it; {required}",
        ),
    ]
    words = words if field.ordinal and (turns or every) else words[:1]
    return [share(key, title, np.logical_and, meaning=meaning) for key, title, meaning in words]


def _name_step(turns: bool) -> str:
    return "at every turn" if turns else "on every item"


def refuse_pairs(codebook: Codebook) -> None:
    if codebook.on_pairs:
        where = Option("`adjudica score` gives", "Scores has")
        raise Refusal(
            "A case is scored by one system's answers against gold, and pairs have none. ", where, " the win rates."
        )


def score_cases(
    scope: Scope, names: Sequence[str] = (FINAL,), script: Script | None = None, *, every: bool = False
) -> Results:
    refuse_pairs(scope.ledger.codebook)
    ledger, responses, script = scope.ledger, scope.ledger.responses, script or load_script(scope.ledger)[0]
    if not has_long_cases(ledger.study):
        raise Refusal("No case has several items. Import a column that groups the items, named case or case_id.")
    field, sources, groups = as_choice(scope.field), pick_scorable(scope, names), scope.group_systems()
    turns = has_turns(script)
    labelling, outcomes, judged = scope.read_labels(sources, field)[0], define_outcomes(field, turns, every), {}
    for group in groups:
        own = labelling.take(group.rows)
        labels = np.where(own.drop_lone_failures(own.labels >= 0), own.labels, MISSING)
        items, repeats = responses.item.codes[group.rows], responses.repeat.codes[group.rows]
        judged[group.place] = judge_courses(script, items, repeats, labels, own.design.looks)

    found = _score_turns(scope, script, labelling, groups)
    for place, courses in judged.items():
        found.add(_score_courses(outcomes, place, courses, scope.design.seed, _name_step(turns)))
    if differences := _compare_courses(outcomes, judged, _name_step(turns)):
        items = responses.item.codes
        found.add(measure_differences([accuracy()], scope.gold, labelling, items, groups, kinds=["condition"]))
        found.rows += differences
    found.warnings += _warn_of_counting(field, script, judged)
    found.warnings += ["These figures are not corrected for mapper error."] * bool(list_mappers(sources))
    mixture = len(sources) > 1
    found.mark(field=field.key, source=",".join(sources), mixture=mixture, seed=scope.design.seed)
    heading = f"Cases, from the labels of: {', then '.join(sources)}{' (a mixture)' if mixture else ''}"
    return scope.finish(found, heading, [field])


def _score_turns(scope: Scope, script: Script, labelling: Labelling, groups: Sequence[Group]) -> Results:
    """As `score` would give them, with its weights for a sample and its warnings."""
    turns = script.turns[scope.ledger.responses.item.codes]
    if (count := len(np.unique(turns[scope.within]))) > MOST_TURNS:
        raise Refusal(f"There are {count:,} different turns. Number each case's from 1, in round_id or turn.")
    parts = [
        Group(group.rows[turns[group.rows] == turn], group.place._replace(group=str(turn)))
        for group in groups
        for turn in np.unique(turns[group.rows])
    ] * has_turns(script)
    scores = measure_scores(Scoring(scope.field, [accuracy()], scope.gold), labelling, [*groups, *parts])
    rows = [
        row.amend(key=Key("accuracy", ("turn", row.group)), title=f"Accuracy at turn {row.group}", group=None)
        if row.group
        else row
        for row in scores.rows
        if row.key == Key("accuracy")
    ]
    return Results(rows, scores.warnings)


def _observe(statistic: Statistic, courses: Courses, within: Bools, seed: int = 0) -> Observations:
    outcome = courses.outcomes[statistic.key]
    keep = within & courses.complete & outcome.applies
    now, before = ([each.applies[keep], each.holds[keep]] for each in (outcome, courses.before[statistic.key]))
    return Observations.derive(now, before, Design(courses.cases, seed=seed, looks=courses.looks).take(keep))


def _score_courses(outcomes: Sequence[Statistic], place: Place, courses: Courses, seed: int, step: str) -> Results:
    rows, done, total = [], int(courses.complete.sum()), len(courses.cases)
    for each in outcomes:
        empty = f"No case that this applies to has a label {step}."
        empty = empty if courses.outcomes[each.key].applies.any() else "It applies to no case here."
        defined = replace(each, empty=empty if total else "None of these cases has a gold label.")
        [found] = estimate([defined], _observe(each, courses, courses.complete, seed))
        rows.append(make_estimate(place, Key(each.key), each.title, found))
    rows.append(make_count(place, Key("coverage", ("cases",)), f"Cases labelled {step}", done, total))
    warning = (
        f"{place.name} is incomplete: {done:,} of {count_of(total, 'case')} have a response and a label "
        f"{step}. Figures for whole cases rest on those, unweighted, and so lean towards short cases."
    )
    return Results([row.amend(complete=done == total if total else None) for row in rows], [warning] * (done < total))


def _compare_courses(outcomes: Sequence[Statistic], judged: Mapping[Place, Courses], step: str) -> list[Row]:
    """Each system's conditions, on the cases that are complete in both."""
    pairs, rows = [(a, b) for a, b in combinations(judged, 2) if a.system == b.system], []
    for a, b in pairs:
        shared = np.intersect1d(judged[a].cases[judged[a].complete], judged[b].cases[judged[b].complete])
        for each in outcomes:
            first, second = (_observe(each, judged[side], np.isin(judged[side].cases, shared)) for side in (a, b))
            gap = Estimate(None, reason=f"No case that this applies to is labelled {step} on both sides.")
            gap = compare(each, first, second, len(pairs)) if first.n and second.n else gap
            rows.append(make_difference(each, a, b, "condition", gap, len(pairs)))
    return rows


def _warn_of_counting(field: ChoiceField, script: Script, judged: Mapping[Place, Courses]) -> list[str]:
    warnings = []
    cases = np.unique(np.concatenate([courses.cases for courses in judged.values()]))
    if field.ordinal and has_turns(script) and (untimed := int((~script.timed[cases]).sum())):
        warnings.append(
            f"Left out of the timing of escalation: {count_of(untimed, 'case')} with a turn that lacks gold, "
            "or with two items at one turn. An attribute named round_id or turn gives the order."
        )
    if field.ordinal and not has_turns(script):
        warnings.append(
            "There is no escalation to time: no case has several turns, and two items at one turn are taken for "
            "variants. An attribute named round_id or turn gives an order."
        )
    if any(len(np.unique(courses.cases)) < len(courses.cases) for courses in judged.values()):
        warnings.append("Each repeat of a case is judged and counted by itself. Intervals keep its repeats together.")
    return warnings


def _show(row: Row | None) -> Cell:
    counts = f"{row.numerator:,} of {row.denominator:,}" if row and row.denominator else None
    return Cell(row, notes=[counts]) if row else Cell(aside="No responses")


def tabulate_wholes(systems: Sequence[Figures], outcomes: Sequence[Statistic]) -> Table:
    lines = []
    for figures in systems:
        [row] = figures.list_parts("coverage")
        badge = Badge("incomplete", "warn") if row.complete is False else None
        labelled = Cell(f"{row.numerator:,} of {row.denominator:,}", badge=badge)
        lines.append([Cell(figures.place), labelled, *(_show(figures[each.key]) for each in outcomes)])
    columns = [TableColumn(each.title, meaning=each.meaning) for each in outcomes]
    return Table("Whole cases", ["System", "Fully labelled", *columns], lines, style="dense")


def tabulate_turns(systems: Sequence[Figures]) -> Table:
    turns = sorted({row.key.about[1] for figures in systems for row in figures.list_parts("accuracy")}, key=int)
    lines = [
        [Cell(own.place), _show(own["accuracy"]), *(_show(own.find("accuracy", "turn", turn)) for turn in turns)]
        for own in systems
        if turns
    ]
    return Table("Accuracy by turn", ["System", "All turns", *(f"Turn {turn}" for turn in turns)], lines, style="dense")


def tabulate_conditions(systems: Sequence[Figures], outcomes: Sequence[Statistic]) -> Table:
    lines = [
        [
            Cell(gaps.place),
            Cell(row.versus),
            _show(row),
            *(_show(gaps.find(each.key, *row.key.about)) for each in outcomes),
        ]
        for gaps in (figures.under("difference") for figures in systems)
        for row in gaps.list_parts("accuracy")
    ]
    columns: list[Heading] = ["System", TableColumn("Minus", ""), "Accuracy", *(each.title for each in outcomes)]
    return Table("Conditions compared", columns, lines, style="dense")
