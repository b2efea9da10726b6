"""Loads the synthetic studies through the same functions that real data goes through."""

from collections.abc import Callable, Iterable

from django.db import transaction

from adjudica.demo import notices, queries, quiz, support, triage, verdicts
from adjudica.demo.simulation import JUDGE
from annotation.accounts.members import add_member, ensure_user
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Role, Study, User
from scoring.analyses.corrected import correct_systems
from scoring.analyses.scope import Scope
from scoring.display.table import write_figure
from scoring.figures.rows import Row

LEAD, HEADLINE = "demo", "demo-pass"
STUDIES: dict[str, Callable[[str], Study]] = {
    "demo": triage.build_study,
    "demo-verdicts": verdicts.build_study,
    "demo-queries": queries.build_study,
    HEADLINE: quiz.PASS.build_study,
    "demo-ratings": notices.RATINGS.build_study,
    "demo-rubric": support.RUBRIC.build_study,
    "demo-pairs": notices.PAIRS.build_study,
}


@transaction.atomic
def load_demo(names: Iterable[str] = ("demo",)) -> User:
    """Loads each study unless it is there, and gives their lead."""
    lead = ensure_user(LEAD)
    lead.may_create_studies = True
    lead.save()
    for name in names:
        study = Study.objects.filter(name=name).first() or STUDIES[name](name)
        if not study.synthetic:
            raise Refusal(f"You have a study of your own named {name}. Set ADJUDICA_HOME to another folder.")
        add_member(study, lead, Role.LEAD)
    return lead


def describe_point(study: Study) -> str:
    """The judge's ranking, the corrected one and the saving. Empty once a visitor has taken away what they need."""

    def rank(rows: Iterable[Row]) -> str:
        return ", ".join(f"{row.system} {write_figure(row)}" for row in sorted(rows, key=lambda row: -(row.value or 0)))

    try:
        boards = correct_systems(Scope(Ledger(study)), [JUDGE]).boards.values()
    except Refusal:
        return ""
    scores = next((board.systems for board in boards), [])
    if not scores or any(each.corrected.worth is None for each in scores):
        return ""
    used, alone, total = (
        sum(getattr(each.corrected, count) for each in scores) for count in ("coded", "worth", "total")
    )
    return (
        f"\nIn {study.name}, a judge marked {total:,} answers, and coders checked {used:,} of them.\n"
        f"  The judge's ranking:  {rank(each.mapper for each in scores)}\n"
        f"  Corrected:            {rank(each.corrected for each in scores)}\n"
        f"  With the judge, those {used:,} labels did the work of {alone:,}.\n"
    )
