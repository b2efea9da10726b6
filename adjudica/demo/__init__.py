"""Loads the synthetic studies through the same functions that real data goes through."""

from collections.abc import Callable, Iterable

from django.db import transaction

from adjudica.demo import notices, queries, quiz, support, triage, verdicts
from annotation.accounts.members import add_member, ensure_user
from annotation.errors import Refusal
from annotation.models import Role, Study, User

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
