"""An audit for a terminal: the verdict, then the figures that it rests on."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace

from annotation.text import printable
from scoring.analyses.audit import Audit
from scoring.analyses.audit.tables import group_fields, tabulate_criteria
from scoring.analyses.audit.verdict import OUTCOMES
from scoring.display.table import Cell, Line, Table
from scoring.display.terminal import Block, Styled, list_places, list_results
from scoring.figures.coefficients import find_lead
from scoring.figures.rows import Row

BRIEF = {False: {"agreement": "Agreement", "cohen_kappa": "Cohen's kappa"}, True: {"icc": "ICC", "mae": "MAE"}}
"""For labels, and for numbers."""


def list_audit(audit: Audit, *, every_field: bool) -> Iterator[Block]:
    yield from (audit.scope.describe(), "") if audit.sample.ledger.responses.split_names else ()
    if every_field and len(audit.fields) > 1:
        overall = audit.overall
        yield from _wrap(overall.headline)
        yield from (line for each in overall.established + overall.not_established for line in _wrap(each, "- "))
        for fields in group_fields(audit):
            names = BRIEF[fields[0].field.averages]
            lines: list[Line] = [
                [Cell(field.key, notes=[OUTCOMES[level]]), raw.n, raw.open_disputes, *map(own.find, names)]
                for own, level, field in fields
                if (raw := find_lead(own))
            ]
            yield from ("", Table("", ("Field and verdict", "n", "Disputes", *names.values()), lines, style="stacked"))
        yield from ("", f"The rest is about {audit.about}: see --field.", "")
    yield from (*_wrap(audit.verdict.headline), "")
    for title, findings in audit.verdict.sections.items():
        yield from (title, *(line for finding in findings or ["Nothing."] for line in _wrap(finding, "- ")), "")
    alone, unchecked = len(audit.results.by_place()) == 2, audit.verdict.level == "unchecked"
    rows = [row for row in audit.results.rows if row.verified is False or _is_shown(row, alone, bool(audit.biases))]
    shown = replace(audit.results, rows=[row for row in rows if row.value is not None or not unchecked])
    yield from list_results(shown, list_places(shown, shown.rows, {audit.sample.field.key: audit.sample.unit}))
    if len(audit.by_tag.rows):
        tags = (own.under(*audit.sample.lead.prefix) for own in audit.by_tag.by_place().values())
        lines = [[own.place.group, own["agreement"].n, *map(own.find, ("agreement", "macro_f1"))] for own in tags]
        yield from ("", Table("", ["Tag", "Grades", "Agreement", "Mean F1"], lines, style="stacked"))
    if criteria := audit.by_criterion.rows and tabulate_criteria(audit):
        yield from ("", Styled(criteria.caption), criteria)
    yield from ("", f"--json gives every figure{' for each system' * (not alone)}.")


def _is_shown(row: Row, alone: bool, pairs: bool) -> bool:
    key = row.key
    if pairs and key.name in ("system_gap", "mapper_mean", "people_mean"):
        return key.name != "system_gap"
    brief = key.name in (*BRIEF[False], *BRIEF[True], "mean_error", "system_gap") and not (row.system and key.about)
    brief |= (key.name, key.under[-1:]) == ("difference", ("against",))
    if alone and (row.system or key.name in ("system_gap", "system_tau")):
        return False
    if key.about and key.name in ("agreement", "mapper_mean", "people_mean"):
        return False
    if key.name in ("failures", "unmapped"):
        return bool(row.numerator)
    if key.bound or row.system:
        return brief
    return (
        bool(row.n)
        if key.name in ("recall", "precision")
        else not (key.about and key.name in ("alt_test_p", "alt_test_advantage"))
    )


def _wrap(text: str, bullet: str = "") -> list[str]:
    indent = " " * len(bullet)
    return textwrap.wrap(printable(text), 80, initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False)
