"""The tables and charts of what was found: scores, differences, measures and mixes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from annotation.codebook import NumberField, as_choice
from annotation.names import FINAL
from scoring.analyses.mix_tables import plot_mix
from scoring.analyses.pairs import EVEN, rank_boards
from scoring.analyses.scope import find_breakdown
from scoring.analyses.scores import read_confusions
from scoring.analyses.units import CRITERIA
from scoring.display.charts.leaderboard import draw_leaderboard
from scoring.display.charts.matrix import draw_matrix
from scoring.display.table import NOISE, Content, Line, for_new_cases
from scoring.figures.corrected import Leaderboard
from scoring.figures.rows import Figures, Place, Results, Row
from scoring.report.analyses import Analyses
from scoring.report.contrasts import add_contrast
from scoring.report.findings import doubt_board, doubt_mix, in_points
from scoring.report.label_tables import add_each_label
from scoring.report.pair_tables import add_matchups, add_ranking
from scoring.report.pairs import describe_unfitted, has_other_fits
from scoring.report.scored import FEWEST_TAGGED, Scored, has_figure, is_adjusted, read_check, represents
from scoring.report.sections import COLUMNS, NEW_CASES, Chart, Outline, Section
from scoring.report.words import head_statistic, name_field, name_span
from scoring.stats.agreement import COEFFICIENTS
from scoring.stats.pairs import STRENGTH
from scoring.stats.statistic import Statistic

_LABEL_FREE = ("overlap", "ratio", "mean")


def add_findings(outline: Outline) -> None:
    analyses = outline.analyses
    parts = [outline.about(each) for each in analyses.fields]
    for part in (part for part in parts if part.scored.board):
        _add_leaderboard(part)
        add_contrast(part)
    for part in parts:
        scored = part.scored
        for title in sorted(scored.corrections, key=lambda title: title != scored.mapper):
            _add_correction(part, title)
        _add_tags(part)
        if scored.on_pairs and scored.board:
            add_ranking(part)
            add_matchups(part)
        for source in () if scored.is_measure else scored.scores:
            _add_scores(part, source)
    for index, names in enumerate(analyses.measures):
        _add_measures(outline, names, leading=not index)
    for index, source in enumerate(analyses.mixes):
        _add_mix(outline, source, leading=not index)


def _add_leaderboard(outline: Outline) -> None:
    scored, board, caution, results = outline.scored, outline.scored.board, doubt_board(outline.scored), outline.results
    mixed, labels = len(scored.ranked) < len(board), scored.name_kind(board[0].kind)
    labels += ", except where a line says otherwise" * mixed
    columns: dict[str, list[Content]] = {"System": [entry.place for entry in board]}
    if mixed:
        columns["From"] = [scored.name_kind(entry.kind) for entry in board]
    names = dict(columns)
    columns[outline.counted] = [entry.lead.total for entry in board]
    if scored.kind != "mapper" and not scored.coded_in_full:
        columns["Coded by people"] = [None if e.kind == "mapper" else e.lead.n for e in board]
    width = COLUMNS if scored.ranks else ceil(len(scored.statistics) / ceil(len(scored.statistics) / COLUMNS))
    shown, first = scored.headlines[:width], len(results.tables) + 1
    figures = [(head_statistic(scored.field, each), [e.rows[each.key] for e in board]) for each in shown]
    title = (
        f"Leaderboard{scored.on}" if scored.ranks else f"Shares of {scored.noun}s with each label of {scored.field.key}"
    )
    checks, gloss = _tabulate_checks(scored) if scored.ranks else ([], "")
    titles, cells = zip(*columns.items(), *figures, *checks, strict=True)
    caption = f"{title}, {NEW_CASES}.{_explain_scale(scored)}{gloss} {caution}".strip()
    outline.add(results, "leaderboard", caption, labels, titles, [*zip(*cells, strict=True)])
    rates = [each for each in scored.statistics if each not in shown]
    for number, start in enumerate(range(0, len(rates), width), 1):
        part = rates[start:][:width]
        lines = [[*own, *(e.rows[each.key] for each in part)] for e, *own in zip(board, *names.values(), strict=True)]
        more = f"The leaderboard’s rates{scored.on}{_continue(number)}" if scored.ranks else f"{title} (continued)"
        titles = (*names, *(head_statistic(scored.field, each) for each in part))
        outline.add(
            results, f"leaderboard-rates-{number}", f"{more}, {NEW_CASES}. {caution}".strip(), labels, titles, lines
        )
    outline.numbers[scored.field.key] = range(first, (first if scored.ranks else len(results.tables)) + 1)
    for audit in () if scored.ranks else scored.list_checks():
        add_each_label(outline.about(outline.analyses), results, audit)


def _explain_scale(scored: Scored) -> str:
    field = scored.field
    if scored.on_pairs:
        each = " under each condition" * any(entry.place.condition for entry in scored.board)
        parts = [f"A tie is half a win. Strengths are Bradley–Terry log strengths, and sum to 0{each}."]
        return "".join(
            f" {part}" for part in [*parts, "A pair counts for both its systems.", *describe_unfitted(scored)]
        )
    return f" The scale is from {name_span(field)}." if isinstance(field, NumberField) and not field.derived else ""


def _tabulate_checks(scored: Scored) -> tuple[list[tuple[str, list[Content]]], str]:
    """Columns of how reliable the mapper is on each system, and what a caption must say of them."""
    columns, gloss = [], ""
    for audit in scored.list_checks():
        field, checks = audit.sample.field, read_check(audit)
        on = f" on {name_field(field)}" * (field.key != scored.field.key)
        key, title, what = (
            ("mae", "Mapper’s mean absolute error", "The mapper’s error")
            if field.averages
            else ("agreement", f"Mapper agrees with people{on}", "Agreement")
        )
        found = [checks.get(Place(entry.place.system)) for entry in scored.board]
        columns.append((title, list[Content](own[key] if own else "not checked" for own in found)))
        ways = ["design-weighted"] * bool(audit.sample.weighted)
        ways += ["over all conditions"] * any(entry.place.condition for entry in scored.board)
        gloss += f" {what}{on} is {', '.join(ways)}." * bool(checks and ways)
    return columns, gloss


def _add_correction(outline: Outline, title: str) -> None:
    scored, name, results = outline.scored, outline.scored.name(title), outline.scored.corrections[title]
    corrected, labels = bool(scored.count_corrected(title)), f"{name} and {scored.words.final}"
    section = outline.begin(f"Scores{scored.on} from {name}, before and after correction", corrected)
    boards = {
        key: replace(board, statistic=replace(board.statistic, title=head_statistic(scored.field, board.statistic)))
        for key, board in (rank_boards(results) if scored.on_pairs else results.boards).items()
    }
    home = outline.results if corrected and title == scored.mapper and scored.ranks else section
    home.charts += _draw_boards(outline, title, [boards[each.key] for each in scored.paired], labels)
    columns = ["System", "Coded", "Mapper only", "People only", "Corrected"]
    worth = any(row.worth is not None for board in boards.values() for three in board.systems for row in three.rows)
    columns += ["Worth"] * worth
    gloss = ". The columns’ intervals are made in different ways, so their widths are no guide to the mapper’s worth"
    gloss = f"{gloss}. Worth is the simple random sample that would be as precise for these items" * worth
    for each in scored.headlines:
        caption, lines = f"{boards[each.key].statistic.title}, {NEW_CASES}{gloss}", _list_sides(boards[each.key], worth)
        if worth and scored.on_pairs and each.key == STRENGTH:
            caption += ". A strength rests on every system’s pairs, so Coded counts them all"
        outline.add(
            section,
            f"{each.key}-{title}",
            f"{caption}.{_warn_of_fits(scored, boards[each.key], people=True)}",
            labels,
            columns,
            lines,
        )
    rates = [
        [each.title, *line]
        for each in scored.statistics
        if each not in scored.headlines
        for line in _list_sides(boards[each.key], worth, rate=True)
    ]
    outline.add(section, f"rates-{title}", f"Rates, {NEW_CASES}{gloss}", labels, ["Rate", *columns], rates)
    averages: list[Line] = [
        [board.statistic.title + ", points" * (board.average.unit == "share"), in_points(board.average)]
        for board in boards.values()
        if board.average
    ]
    caption = "Average correction over the systems that have one, with 95% intervals for these items"
    if corrected:
        columns = ["Metric", "Corrected less mapper only"]
        outline.add(section, f"average-correction-{title}", caption, labels, columns, averages)
        for each in scored.paired:
            _add_pairs(outline, section, title, each)


def _draw_boards(outline: Outline, title: str, boards: Sequence[Leaderboard], labels: str) -> Iterator[Chart]:
    scored = outline.scored
    for board in boards:
        rows, key = (row for three in board.systems for row in (three.mapper, three.corrected)), board.statistic.key
        if not scored.on_pairs or any(map(has_figure, rows)):
            note = outline.note(labels) + _warn_of_fits(scored, board, people=False)
            svg = draw_leaderboard(board, note, EVEN[key] if scored.on_pairs else None)
            yield Chart(outline.name(f"leaderboard-{title}" + f"-{key}" * (len(boards) > 1)), svg)


def _warn_of_fits(scored: Scored, board: Leaderboard, *, people: bool) -> str:
    differ = scored.on_pairs and has_other_fits(board, people=people)
    return " The fits are not all to the same systems, so compare only differences between strengths." * differ


def _add_pairs(outline: Outline, section: Section, source: str, statistic: Statistic) -> None:
    scored, corrected, lines = outline.scored, bool(outline.scored.count_corrected(source)), list[Line]()
    rows = [in_points(row) for row in scored.compare(source).rows if row.key.name == statistic.key]
    for row in rows:
        first, new = Place(row.system, row.condition).name, for_new_cases(row)
        higher = ["no difference shown", f"{first} is higher", f"{row.versus} is higher"]
        lines.append([first, row.versus, new, higher[new.side] if new.low is not None else "no interval"])
        if corrected:
            gap, order = row.mapper_difference, str(row.verdict)
            if gap is not None and abs(gap) < NOISE:
                order = f"tied by the mapper; {higher[row.side]}"
            lines[-1] = [*lines[-1], row, "none" if gap is None else row.amend(value=gap, low=None, high=None), order]
    unit = ", points" * (statistic.difference_unit == "points")
    columns = ["System", "Minus", f"Difference for new cases{unit}", "On new cases"]
    columns += [
        f"Difference for these items{unit}",
        f"Mapper’s difference{unit}",
        "Mapper’s order on these items",
    ] * corrected
    start, couples = ("Differences", "comparisons") if scored.on_pairs else ("Paired differences", "pairs")
    adjusted = f", adjusted for the number of {couples} (Bonferroni)" * any(map(is_adjusted, rows))
    caption = f"{start} in {scored.phrase(statistic)}, with 95% intervals{adjusted}"
    name = f"{'differences' if scored.on_pairs else 'pairs'}-{source}" + f"-{statistic.key}" * (len(scored.paired) > 1)
    outline.add(section, name, caption, scored.name_labels(source, corrected=corrected), columns, lines)


def _add_tags(outline: Outline) -> None:
    scored = outline.scored
    if not (scored.kind and (rows := sorted(scored.by_tag.rows, key=lambda row: str(row.group)))):
        return
    sampled = scored.kind != "mapper" and not scored.coded_in_full
    columns = ["Tag", "System", outline.counted, *["Coded by people"] * sampled, scored.lead.title]
    lines: list[Line] = [
        [row.group, row.place._replace(group=None), row.total, *[row.n] * sampled, for_new_cases(row)] for row in rows
    ]
    caption = f"{scored.lead.title} for each tag that scores {FEWEST_TAGGED} items or more, {NEW_CASES}."
    for audit in scored.list_checks():
        checks = {tag.group: own.under(*audit.sample.lead.prefix) for tag, own in audit.by_tag.by_place().items()}
        found = (own["agreement"] if (own := checks.get(row.group)) else "not checked" for row in rows)
        lines = [[*line, check] for line, check in zip(lines, found, strict=True)]
        columns.append("Mapper agrees with people")
        ways = ", design-weighted" * bool(audit.sample.weighted)
        caption += f" Agreement is on that tag’s criteria, over all systems{ways}." * bool(checks)
    labels = scored.name_kind(scored.kind) + _qualify(rows) * (scored.kind == "people")
    section = outline.begin(f"{scored.lead.title} by tag")
    outline.add(section, "by-tag", f"{caption} {doubt_board(scored)}".strip(), labels, columns, lines)


def _add_scores(outline: Outline, source: str) -> None:
    """Uncorrected scores from one source; and against gold, each system's gold-by-label matrix."""
    scored, lead = outline.scored, outline.scored.lead.key
    places = [own for own in scored.scores[source].by_place().values() if own.find(lead)]
    leads = [own[lead] for own in places]
    published = bool(scored.board) and source == scored.source and scored.kind != "corrected"
    labels = scored.name_labels(source) + _qualify(leads)
    section = outline.begin(
        f"Scores{scored.on} from {labels}", source != FINAL or published or any(map(represents, leads))
    )
    for each in scored.paired if source in scored.compared and not scored.count_corrected(source) else ():
        _add_pairs(outline, section, source, each)
    repeats = published or scored.count_corrected(scored.mapper if source == FINAL else source)
    home = outline.extra if repeats and not any(own.place.group for own in places) else section
    for number, start in enumerate(range(0, len(scored.statistics), COLUMNS), 1):
        part = scored.statistics[start:][:COLUMNS]
        lines: list[Line] = [[own.place, own[lead].n, *(own[each.key] for each in part)] for own in places]
        columns = ["System", outline.counted, *(head_statistic(scored.field, each) for each in part)]
        caption = f"Scores{scored.on}{_name_breakdown(scored, places)}{_continue(number)}, {NEW_CASES}"
        outline.add(home, f"scores-{source}-{number}", caption, labels, columns, lines)
    for own in (own for own in places if scored.scope.against_gold and not own.place.group):
        if not (cells := read_confusions(field := as_choice(scored.field), own)):
            continue
        weighted, name, names = own[lead].numerator is None, own.place.name, [*map(field.title_of, field.outcomes)]
        amounts = [[(c.value or 0) * c.n if weighted else c.numerator or 0 for c in row] for row in cells]
        sides, note = (
            ("Gold", "Label" + ", % of the row" * weighted),
            outline.note(scored.name_labels(source) + _qualify([own[lead]])),
        )
        svg = draw_matrix(name, sides, names[:-1], names, amounts, shares=weighted, note=note)
        section.charts.append(Chart(f"confusion-{source}-{name}", svg))


def _list_feeding(analyses: Analyses, names: Sequence[str], kind: str) -> Sequence[str]:
    """Of a mapper of the scored field and then a grader of criteria, those whose labels this kind of measure reads."""
    if kind == "calibration":
        return [name for name in names if name in analyses.scorers] or names
    return names[-1:] if kind in ("rubric_score", "rubric_pass") else names


def _add_measures(outline: Outline, names: tuple[str, ...], *, leading: bool) -> None:
    analyses, results, stem = outline.analyses, outline.analyses.measures[names], "-".join(names)
    places = [own for place, own in results.by_place().items() if place.system]
    shown = leading or names != (FINAL,) or any(map(represents, results.rows))
    section = outline.begin(f"Measures from {analyses.name_labels(*names)}", shown)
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
            f"{outline.counted} measured",
            f"{outline.counted} eligible",
            measure.title + ", points" * (rows[0].unit == "points"),
            *parts.values(),
        ]
        labels = analyses.name_labels(*_list_feeding(analyses, names, measure.kind)) + _qualify(rows)
        labels = "none, as it is computed from imported attributes" if free else labels
        caption = f"{measure.title}{_name_breakdown(analyses, places)}, {NEW_CASES}. {measure.definition}".strip()
        outline.add(
            outline.extra if free and not leading else section,
            f"measure-{measure.key}-{stem}",
            caption,
            labels,
            columns,
            lines,
        )
    _add_criteria(outline, section if leading else outline.extra, results, stem)


def _add_criteria(outline: Outline, section: Section, results: Results, stem: str) -> None:
    lines: list[Line] = []
    for row in (row for row in results.rows if row.key.under[:1] == (CRITERIA,) and row.n):
        if not (mapper := row.key.under[2:]) or mapper[0] in outline.analyses.mappers:
            who = f"{outline.analyses.name(mapper[0])} against final labels" if mapper else "Coder against coder"
            lines.append([f"{who}: {COEFFICIENTS[row.key.name].title}", row.n, row])
    caption = f"Agreement over all criteria, without design weights, {NEW_CASES}"
    outline.add(
        section, f"criteria-{stem}", caption, "as each line says", ["Raters", "Grades compared", "Value"], lines
    )


def _add_mix(outline: Outline, source: str, *, leading: bool) -> None:
    analyses, mix = outline.analyses, outline.analyses.mixes[source]
    first, by = mix.find(mix.labels[0], None), f", by {analyses.mix_by}" * bool(mix.groups)
    labels = analyses.name_labels(source, corrected=mix.corrected) + _qualify([first]) * (source == FINAL)
    title, everything = f"Shares of {mix.field.key}", f"All {analyses.noun}s"
    section = outline.begin(f"{title} from {labels}", leading or source != FINAL or represents(first))
    groups = [None, *mix.groups]
    for number, start in enumerate(range(0, len(groups), COLUMNS) if leading else (), 1):
        part = groups[start:][:COLUMNS]
        columns = [f"{group or everything} ({mix.find(mix.labels[0], group).total:,})" for group in part]
        lines: list[Line] = [[label.title, *(mix.find(label, group) for group in part)] for label in mix.labels]
        caption = f"{title}{by}{_continue(number)}, {NEW_CASES}. "
        caption += f"Headings give the number of {analyses.noun}s. "
        caption += doubt_board(analyses) if analyses.board else doubt_mix(analyses)
        outline.add(
            outline.results if number <= 2 else section,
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
    home = outline.extra if leading and not mix.corrected else section
    outline.add(home, f"mix-{source}", f"{title}{by}, {NEW_CASES}", both, columns, lines)
    chart = Chart(f"mix-{source}", plot_mix(replace(mix, heading=[f"{title}{by}. {outline.note(labels)}"])))
    (outline.results if leading else section).charts.append(chart)


def _list_sides(board: Leaderboard, worth: bool, rate: bool = False) -> list[Line]:
    lines: list[Line] = []
    for three in board.ranked:
        row, sides = three.corrected, map(for_new_cases, (three.mapper, three.people, three.corrected))
        # Beside a rate's worth, only the labels in its denominator count.
        coded = row.coded if worth and (row.coded or rate) else row.n
        lines.append([row.place.name, coded, *sides, *[row.worth] * worth])
    return lines


def _continue(number: int) -> str:
    return " (continued)" * (number > 1)


def _name_breakdown(scored: Scored, places: Sequence[Figures]) -> str:
    return f", overall and by {find_breakdown(scored.ledger)}" * any(own.place.group for own in places)


def _qualify(rows: Sequence[Row]) -> str:
    """What a source's labels stand for, where they are not all there."""
    bases = {row.basis for row in rows if row.value is not None and row.complete is False} - {None, "all"}
    if bases == {"sample"}:
        return ", design-weighted"
    some = ", design-weighted where they are a finished random sample, else" if "sample" in bases else ","
    return f"{some} unweighted and not representative" * bool(bases)
