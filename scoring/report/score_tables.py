"""The tables and charts of what was found: scores, differences, measures and mixes."""

from collections.abc import Sequence
from dataclasses import replace

from annotation.names import FINAL
from scoring.analyses.mix_tables import plot_mix
from scoring.analyses.scope import find_breakdown
from scoring.analyses.scores import HEADLINE, read_confusions
from scoring.analyses.units import CRITERIA
from scoring.display.charts.leaderboard import draw_leaderboard
from scoring.display.charts.matrix import draw_matrix
from scoring.display.table import NOISE, Content, Line
from scoring.figures.corrected import Leaderboard
from scoring.figures.rows import Figures, Place, Results, Row
from scoring.report.analyses import Analyses, for_new_cases, is_adjusted, represents
from scoring.report.findings import find_sign, in_points
from scoring.report.sections import COLUMNS, NEW_CASES, Chart, Layout, Section
from scoring.stats.agreement import COEFFICIENTS

_LABEL_FREE = ("overlap", "ratio", "mean")


def add_findings(layout: Layout) -> None:
    analyses = layout.analyses
    if analyses.board:
        _add_leaderboard(layout)
    for title in filter(analyses.corrections.__contains__, analyses.titles):
        _add_correction(layout, title)
    for source in analyses.scores:
        _add_scores(layout, source)
    for index, names in enumerate(analyses.measures):
        _add_measures(layout, names, leading=not index)
    for index, source in enumerate(analyses.mixes):
        _add_mix(layout, source, leading=not index)


def _add_leaderboard(layout: Layout) -> None:
    analyses, board, caution = layout.analyses, layout.analyses.board, layout.results.caution
    mixed, labels = len(analyses.ranked) < len(board), analyses.name_kind(board[0].kind)
    labels += ", except where a line says otherwise" * mixed
    columns: dict[str, list[Content]] = {"System": [entry.place for entry in board]}
    if mixed:
        columns["From"] = [analyses.name_kind(entry.kind) for entry in board]
    names = dict(columns)
    columns[layout.counted] = [entry.rows["accuracy"].total for entry in board]
    if board[0].kind != "mapper" and not analyses.coded_in_full:
        columns["Coded by people"] = [None if e.kind == "mapper" else e.rows["accuracy"].n for e in board]
    columns |= {each.title: [e.rows[each.key] for e in board] for each in analyses.statistics if each.key in HEADLINE}
    caption = f"Leaderboard, {NEW_CASES}."
    if analyses.mapper and analyses.source != FINAL and not analyses.coded_in_full:
        checks = analyses.check(analyses.mapper)
        found = [checks.get(Place(entry.place.system)) for entry in board]
        columns["Mapper agrees with people"] = [own["agreement"] if own else "not checked" for own in found]
        ways = ["design-weighted"] * bool(analyses.audits[analyses.mapper].sample.weighted)
        ways += ["over all conditions"] * any(entry.place.condition for entry in board)
        caption += f" Agreement is {', '.join(ways)}." * bool(checks and ways)
    layout.add(
        layout.results,
        "leaderboard",
        f"{caption} {caution}".strip(),
        labels,
        [*columns],
        [*zip(*columns.values(), strict=True)],
    )
    rates = [each for each in analyses.statistics if each.key not in HEADLINE]
    for number, start in enumerate(range(0, len(rates), COLUMNS), 1):
        part = rates[start:][:COLUMNS]
        lines = [[*own, *(e.rows[each.key] for each in part)] for e, *own in zip(board, *names.values(), strict=True)]
        caption = f"The leaderboard’s rates{_continue(number)}, {NEW_CASES}. {caution}".strip()
        layout.add(
            layout.results,
            f"leaderboard-rates-{number}",
            caption,
            labels,
            [*names, *(each.title for each in part)],
            lines,
        )


def _add_correction(layout: Layout, title: str) -> None:
    analyses, name, results = layout.analyses, layout.analyses.name(title), layout.analyses.corrections[title]
    corrected, accuracy = bool(analyses.count_corrected(title)), results.boards["accuracy"]
    section = layout.begin(f"Scores from {name}, before and after correction", corrected)
    labels = f"{name} and people’s final labels"
    chart = Chart(f"leaderboard-{title}", draw_leaderboard(accuracy, layout.note(labels)))
    (layout.results if corrected and title == analyses.mapper else section).charts.append(chart)
    columns = ["System", "Coded", "Mapper only", "People only", "Corrected"]
    worth = any(row.worth is not None for row in results.rows)
    columns += ["Worth"] * worth
    gloss = ". The columns’ intervals are made in different ways, so their widths are no guide to the mapper’s worth"
    gloss = f"{gloss}. Worth is the simple random sample that would be as precise for these items" * worth
    for key in HEADLINE:
        caption, lines = (
            f"{results.boards[key].statistic.title}, {NEW_CASES}{gloss}",
            _list_sides(results.boards[key], worth),
        )
        layout.add(section, f"{key}-{title}", caption, labels, columns, lines)
    rates = [
        [board.statistic.title, *line]
        for key, board in results.boards.items()
        if key not in HEADLINE
        for line in _list_sides(board, worth)
    ]
    layout.add(section, f"rates-{title}", f"Rates, {NEW_CASES}{gloss}", labels, ["Rate", *columns], rates)
    averages: list[Line] = [
        [board.statistic.title + ", points" * (board.average.unit == "share"), in_points(board.average)]
        for board in results.boards.values()
    ]
    caption = "Average correction over the systems that have one, with 95% intervals for these items"
    if corrected:
        columns = ["Metric", "Corrected less mapper only"]
        layout.add(section, f"average-correction-{title}", caption, labels, columns, averages)
        _add_pairs(layout, section, title)


def _add_pairs(layout: Layout, section: Section, source: str) -> None:
    analyses, corrected = layout.analyses, bool(layout.analyses.count_corrected(source))
    rows, lines = [in_points(row) for row in analyses.compare(source).rows], list[Line]()
    for row in rows:
        first, new = Place(row.system, row.condition).name, for_new_cases(row)
        higher = ["no difference shown", f"{first} is higher", f"{row.versus} is higher"]
        lines.append([first, row.versus, new, higher[find_sign(new)] if new.low is not None else "no interval"])
        if corrected:
            gap = row.mapper_difference or 0
            order = f"tied by the mapper; {higher[find_sign(row)]}" if abs(gap) < NOISE else row.verdict
            lines[-1] = [*lines[-1], row, row.amend(value=gap, low=None, high=None), order]
    columns = ["System", "Minus", "Difference for new cases, points", "On new cases"]
    columns += [
        "Difference for these items, points",
        "Mapper’s difference, points",
        "Mapper’s order on these items",
    ] * corrected
    adjusted = ", adjusted for the number of pairs (Bonferroni)" * any(map(is_adjusted, rows))
    caption = f"Paired differences in accuracy, with 95% intervals{adjusted}"
    layout.add(section, f"pairs-{source}", caption, analyses.name_labels(source, corrected=corrected), columns, lines)


def _add_scores(layout: Layout, source: str) -> None:
    """Uncorrected scores from one source, with each system's gold-by-label matrix."""
    analyses, field = layout.analyses, layout.scope.field
    places = [own for own in analyses.scores[source].by_place().values() if own.find("accuracy")]
    accuracies = [own["accuracy"] for own in places]
    published = bool(analyses.board) and source == analyses.source and analyses.board[0].kind != "corrected"
    labels = analyses.name_labels(source) + _qualify(accuracies)
    section = layout.begin(f"Scores from {labels}", source != FINAL or published or any(map(represents, accuracies)))
    if source in analyses.compared and not analyses.count_corrected(source):
        _add_pairs(layout, section, source)
    repeats = published or analyses.count_corrected(analyses.mapper or "" if source == FINAL else source)
    home = layout.extra if repeats and not any(own.place.group for own in places) else section
    for number, start in enumerate(range(0, len(analyses.statistics), COLUMNS), 1):
        part = analyses.statistics[start:][:COLUMNS]
        lines: list[Line] = [[own.place, own["accuracy"].n, *(own[each.key] for each in part)] for own in places]
        columns = ["System", layout.counted, *(each.title for each in part)]
        layout.add(
            home,
            f"scores-{source}-{number}",
            f"Scores{_name_breakdown(analyses, places)}{_continue(number)}, {NEW_CASES}",
            labels,
            columns,
            lines,
        )
    names = [field.title_of(code) for code in field.outcomes]
    for own in (own for own in places if not own.place.group):
        if not (cells := read_confusions(field, own)):
            continue
        weighted, name = own["accuracy"].numerator is None, own.place.name
        amounts = [[(c.value or 0) * c.n if weighted else c.numerator or 0 for c in row] for row in cells]
        sides, note = (
            ("Gold", "Label" + ", % of the row" * weighted),
            layout.note(analyses.name_labels(source) + _qualify([own["accuracy"]])),
        )
        svg = draw_matrix(name, sides, names[:-1], names, amounts, shares=weighted, note=note)
        section.charts.append(Chart(f"confusion-{source}-{name}", svg))


def _list_feeding(analyses: Analyses, names: Sequence[str], kind: str) -> Sequence[str]:
    """Of a mapper of the scored field and then a grader of criteria, those whose labels this kind of measure reads."""
    if kind == "calibration":
        return [name for name in names if name in analyses.scorers] or names
    return names[-1:] if kind in ("rubric_score", "rubric_pass") else names


def _add_measures(layout: Layout, names: tuple[str, ...], *, leading: bool) -> None:
    analyses, results, stem = layout.analyses, layout.analyses.measures[names], "-".join(names)
    places = [own for place, own in results.by_place().items() if place.system]
    shown = leading or names != (FINAL,) or any(map(represents, results.rows))
    section = layout.begin(f"Measures from {analyses.name_labels(*names)}", shown)
    for measure in analyses.ledger.codebook.measures:
        rows, free = [own[measure.key] for own in places], measure.kind in _LABEL_FREE
        if all(row.value is None for row in rows):
            continue
        parts = {"rank": "Rank", "unadjusted": "Accuracy on the same responses", "rank_unadjusted": "Rank by that"}
        parts = parts if measure.kind == "trap_adjusted_accuracy" else {}
        lines: list[Line] = [
            [own.place, row.n, row.total, row, *(own.find(measure.key, part) for part in parts)]
            for own, row in zip(places, rows, strict=True)
        ]
        columns = [
            "System",
            f"{layout.counted} measured",
            f"{layout.counted} eligible",
            measure.title + ", points" * (rows[0].unit == "points"),
            *parts.values(),
        ]
        labels = analyses.name_labels(*_list_feeding(analyses, names, measure.kind)) + _qualify(rows)
        labels = "none, as it is computed from imported attributes" if free else labels
        caption = f"{measure.title}{_name_breakdown(analyses, places)}, {NEW_CASES}. {measure.definition}".strip()
        layout.add(
            layout.extra if free and not leading else section,
            f"measure-{measure.key}-{stem}",
            caption,
            labels,
            columns,
            lines,
        )
    _add_criteria(layout, section if leading else layout.extra, results, stem)


def _add_criteria(layout: Layout, section: Section, results: Results, stem: str) -> None:
    lines: list[Line] = []
    for row in (row for row in results.rows if row.key.under[:1] == (CRITERIA,) and row.n):
        if not (mapper := row.key.under[2:]) or mapper[0] in layout.analyses.mappers:
            who = f"{layout.analyses.name(mapper[0])} against final labels" if mapper else "Coder against coder"
            lines.append([f"{who}: {COEFFICIENTS[row.key.name].title}", row.n, row])
    caption = f"Agreement over all criteria, without design weights, {NEW_CASES}"
    layout.add(section, f"criteria-{stem}", caption, "as each line says", ["Raters", "Grades compared", "Value"], lines)


def _add_mix(layout: Layout, source: str, *, leading: bool) -> None:
    analyses, mix = layout.analyses, layout.analyses.mixes[source]
    first, by = mix.find(mix.labels[0], None), f", by {analyses.mix_by}" * bool(mix.groups)
    labels = analyses.name_labels(source, corrected=mix.corrected) + _qualify([first]) * (source == FINAL)
    title, everything = f"Shares of {mix.field.key}", f"All {analyses.noun}s"
    section = layout.begin(f"{title} from {labels}", leading or source != FINAL or represents(first))
    groups = [None, *mix.groups]
    for number, start in enumerate(range(0, len(groups), COLUMNS) if leading else (), 1):
        part = groups[start:][:COLUMNS]
        columns = [f"{group or everything} ({mix.find(mix.labels[0], group).total:,})" for group in part]
        lines: list[Line] = [[label.title, *(mix.find(label, group) for group in part)] for label in mix.labels]
        caption = f"{title}{by}{_continue(number)}, {NEW_CASES}. "
        caption += f"Headings give the number of {analyses.noun}s. {layout.results.caution}"
        layout.add(
            layout.results if number <= 2 else section,
            f"shares-{number}",
            caption.strip(),
            labels,
            ["Label", *columns],
            lines,
        )
    lines = [
        [group or everything, label.title, *(mix.find(label, group, suffix) for suffix in mix.variants)]
        for group in groups
        for label in mix.labels
    ]
    columns = ["Group", "Label", *(each or "Share" for each in mix.variants.values())]
    both = labels + f"; and {analyses.name_labels(source)}" * mix.corrected
    home = layout.extra if leading and not mix.corrected else section
    layout.add(home, f"mix-{source}", f"{title}{by}, {NEW_CASES}", both, columns, lines)
    chart = Chart(f"mix-{source}", plot_mix(replace(mix, heading=[f"{title}{by}. {layout.note(labels)}"])))
    (layout.results if leading else section).charts.append(chart)


def _list_sides(board: Leaderboard, worth: bool) -> list[Line]:
    lines: list[Line] = []
    for three in board.ranked:
        row, sides = three.corrected, map(for_new_cases, (three.mapper, three.people, three.corrected))
        # Beside a rate's worth, only the labels in its denominator count.
        coded = row.coded if worth and (row.coded or board.statistic.key not in HEADLINE) else row.n
        lines.append([row.place.name, coded, *sides, *[row.worth] * worth])
    return lines


def _continue(number: int) -> str:
    return " (continued)" * (number > 1)


def _name_breakdown(analyses: Analyses, places: Sequence[Figures]) -> str:
    return f", overall and by {find_breakdown(analyses.ledger)}" * any(own.place.group for own in places)


def _qualify(rows: Sequence[Row]) -> str:
    """What a source's labels stand for, where they are not all there."""
    bases = {row.basis for row in rows if row.value is not None and row.complete is False} - {None, "all"}
    if bases == {"sample"}:
        return ", design-weighted"
    some = ", design-weighted where they are a finished random sample, else" if "sample" in bases else ","
    return f"{some} unweighted and not representative" * bool(bases)
