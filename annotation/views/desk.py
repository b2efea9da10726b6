"""The coding desk. The page holds the codebook; responses come through the coder API."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from annotation.access import study_page
from annotation.codebook import NO_ANSWER, Field
from annotation.coding.desk import list_recent, measure_progress
from annotation.models import Member, Role


@dataclass(frozen=True)
class Choice:
    code: str
    title: str
    definition: str
    keys: str


def list_choices(field: Field) -> list[Choice]:
    """Past nine labels every key has two digits, so that no key is the start of another."""
    width = len(str(len(field.labels)))
    choices = [
        Choice(label.code, label.title, label.definition, f"{n:0{width}}") for n, label in enumerate(field.labels, 1)
    ]
    return [*choices, Choice(NO_ANSWER, "No answer", "Nothing here can be given any of the labels.", "0" * width)]


@study_page(Role.CODER)
def desk(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    setup = {
        "nextUrl": reverse("api-next", args=[study.name]),
        "assignmentUrl": reverse("api-assignment", args=["KEY"]),
        "signInUrl": f"{reverse('sign-in')}?next={request.path}",
        "storageKey": f"adjudica:{study.name}:{member.user.username}",
        "codebookVersion": study.version.number,
        "rules": [
            rule.model_dump() | {"keys": rule.keys, "words": rule.explain(study.codebook.field)}
            for rule in study.codebook.rules
        ],
        "recent": list_recent(member),
        "progress": measure_progress(member),
    }
    fields = [(field, list_choices(field)) for field in study.codebook.fields]
    return render(request, "coding/desk.html", {"codebook": study.codebook, "fields": fields, "setup": setup})
