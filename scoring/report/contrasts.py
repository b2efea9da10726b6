"""The contrast that was asked for: its findings, its tables and its methods."""

from collections.abc import Iterator

from annotation.text import count_of
from scoring.analyses.contrasts import name_owner, pair_responses
from scoring.display.table import Line, for_new_cases
from scoring.figures.contrasts import Pairing
from scoring.figures.rows import POOLED, Row
from scoring.report.findings import LISTED, doubt_board, doubt_few, go_through, in_points, spell
from scoring.report.scored import Scored, has_figure, read_check
from scoring.report.sections import COLUMNS, NEW_CASES, Outline
from scoring.report.words import head_statistic, name_field
from scoring.stats.bounds import FEW_CASES
from scoring.stats.statistic import Statistic


def read_pairing(scored: Scored) -> Pairing | None:
    contrast = scored.brief.contrast
    return pair_responses(scored.scope, contrast, scored.scope.scorings[0])[0] if contrast else None


def describe_contrast(scored: Scored) -> list[str]:
    if not (pairing := read_pairing(scored)):
        return []
    sentences, told = [], list[Row]()
    by = f"by the mapper’s {scored.words.given}, " * (scored.kind == "mapper")
    for statistic in scored.paired[:LISTED]:
        rows = [in_points(row) for row in scored.list_contrasts(statistic)]
        what = f"the contrast in {scored.phrase(statistic)}, “{pairing.first}” less “{pairing.second}”,"
        systems = [row for row in rows if row.system]
        for row in (row for row in rows if not row.system and has_figure(row)):
            under = f" under {row.condition}" * bool(row.condition)
            start = f"Pooled over systems{under}" if systems[1:] else f"For {systems[0].place.name}"
            sentences.append(f"{start}, {by}{what} was {spell(row, change=True)}.")
            told.append(row)
        if systems[1:] and scored.ranks:
            sentences += go_through(
                "By system, it" if told else f"By system, {by}{what}", ((r.place.name, r) for r in systems), most=LISTED
            )
            if tested := [row for row in systems if row.low is not None]:
                sentences.append(
                    f"The interval excluded 0 for {sum(abs(row.side) for row in tested) or 'none'} of the "
                    f"{len(tested):,}, with no adjustment for their number."
                )
            told += tested
    if few := [row.cases for row in told if row.side and row.cases and row.cases < FEW_CASES]:
        sentences.append(doubt_few(min(few)))
    if any(row.low is not None and not row.side for row in told):
        sentences.append("An interval that includes 0 shows neither an effect nor that there is none.")
    return sentences or [f"The {scored.words.given} do not suffice for a contrast{scored.on}."]


def _head(scored: Scored, statistic: Statistic) -> str:
    return head_statistic(scored.field, statistic) + ", points" * (statistic.difference_unit == "points")


def _quote_reliability(scored: Scored) -> Iterator[str]:
    for audit in scored.list_checks():
        if own := read_check(audit).get(POOLED):
            field, weighted = audit.sample.field, ", design-weighted" * bool(audit.sample.weighted)
            key, what = ("mae", "mean absolute error") if field.averages else ("agreement", "agreement with people")
            yield f"The mapper’s {what} on {name_field(field)} is {spell(own[key])}{weighted}."


def add_contrast(outline: Outline) -> None:
    scored, contrast = outline.scored, outline.scored.brief.contrast
    if not (contrast and scored.kind and (pairing := read_pairing(scored))):
        return
    what, labels = f"{contrast.key} “{pairing.first}” less “{pairing.second}”", scored.name_kind(scored.kind)
    caption = f"Contrast{scored.on}: {what}, {NEW_CASES} that are not adjusted for their number."
    caption = " ".join(filter(None, [caption, *_quote_reliability(scored), doubt_board(scored)]))
    section = outline.begin(f"Contrast{scored.on}: {what}")
    others = [each for each in scored.statistics if each not in scored.headlines]
    parts = [own[n:][:COLUMNS] for own in (scored.headlines, others) for n in range(0, len(own), COLUMNS)]
    for number, part in enumerate(parts, 1):
        rows = zip(*map(scored.list_contrasts, part), strict=True)
        lines: list[Line] = [[name_owner(own[0].place), own[0].cases, *map(in_points, own)] for own in rows]
        columns, home = ["System", "Cases", *(_head(scored, each) for each in part)], part[0] in scored.headlines
        outline.add(outline.results if home else section, f"contrast-{number}", caption, labels, columns, lines)
    for title in filter(scored.count_corrected, scored.scorers):
        lines = [
            [
                _head(scored, each),
                name_owner(three.corrected.place),
                *(in_points(for_new_cases(row)) for row in (three.mapper, three.people, three.corrected)),
            ]
            for each in scored.headlines
            for three in scored.corrections[title].contrasts[each.key]
        ]
        columns, labels = ["Metric", "System", "Mapper only", "People only", "Corrected"], scored.name(title)
        caption = f"The contrast before and after correction, {NEW_CASES}"
        outline.add(
            section, f"contrast-correction-{title}", caption, f"{labels} and {scored.words.final}", columns, lines
        )


def describe_pairing(scored: Scored) -> list[str]:
    if not (pairing := read_pairing(scored)) or not scored.brief.contrast:
        return []
    how = (
        f"paired by {pairing.paired_by} within each system"
        if pairing.paired_by
        else "not paired, as they share no case"
    )
    sentences = [
        f"The contrast is the score where {scored.brief.contrast.key} is “{pairing.first}” less that where it is "
        f"“{pairing.second}”. The two sides were {how}; a pooled contrast takes all systems’ {scored.noun}s together."
    ]
    if pairing.unpaired:
        lone = count_of(pairing.unpaired, scored.noun)
        sentences.append(f"The contrast{scored.on} leaves out {lone} with no partner on the other side.")
    if scored.kind == "corrected" and not scored.coded_in_full:
        sentences.append("A corrected contrast is one statistic on the joint sample of both sides.")
    return sentences
