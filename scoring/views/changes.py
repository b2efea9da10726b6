"""What a new version of a mapper fixed and broke."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.access import revealing_page
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Member, Round
from scoring.analyses.audit.changes import TITLES, compare_named, list_comparable, report_changes

MOST_SHOWN = 200
_READ_AS = {"fixed": "mapper", "broke": "other"}
"""The audit's name for the page that gives those responses in full."""


@revealing_page
def show_changes(request: HttpRequest, member: Member) -> HttpResponse:
    ledger = Ledger(member.study)
    changes = compare_named(ledger, *(request.GET.get(name, "") for name in ("old", "new", "round", "field")))
    rounds = [round for round in ledger.rounds if round.purpose != Round.Purpose.PRACTICE]
    context: dict[str, Any] = {"study": member.study, "changes": changes, "rounds": rounds, "most": MOST_SHOWN}
    context["fields"] = list_comparable(ledger.codebook)
    try:
        found = context["found"] = report_changes(changes)
    except Refusal as refusal:  # the page still offers the other rounds
        return render(request, "mappers/compare.html", context | {"refusal": refusal.message})
    lists = [(title, kind, [row for row in found["rows"] if row["change"] == kind]) for kind, title in TITLES.items()]
    context["lists"] = [
        {
            "title": title,
            "note": changes.aside if kind == "example" else "",
            "show": not changes.by_criterion and _READ_AS.get(kind),
            "count": len(rows),
            "rows": [
                row | {side: changes.parts[0].title_rounded(row[side]) for side in ("old", "new", "final") if row[side]}
                for row in rows[:MOST_SHOWN]
            ],
        }
        for title, kind, rows in [*lists, ("Worked examples", "example", found["examples"])]
        if rows
    ]
    return render(request, "mappers/compare.html", context)
