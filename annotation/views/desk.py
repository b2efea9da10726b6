"""The coding desk. The page holds the fields that always apply, and asks for others as responses need them.

An item's own criteria come with its assignment, and the page holds one blank to copy for each.
"""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse

from annotation.access import study_page
from annotation.coding.desk import list_recent, measure_progress
from annotation.models import Member, Role


@study_page(Role.CODER)
def desk(request: HttpRequest, member: Member) -> HttpResponse:
    study, codebook = member.study, member.study.codebook
    several = len(codebook.fields) > 1
    if keys := request.GET.getlist("field"):
        context = {"fields": [*filter(None, map(codebook.find_field, dict.fromkeys(keys)))], "several": several}
        return JsonResponse({"version": study.version.number, "html": render_to_string("coding/fields.html", context)})
    setup = {
        "nextUrl": reverse("api-next", args=[study.name]),
        "assignmentUrl": reverse("api-assignment", args=["KEY"]),
        "signInUrl": f"{reverse('sign-in')}?next={request.path}",
        "storageKey": f"adjudica:{study.name}:{member.user.username}",
        "codebookVersion": study.version.number,
        "several": several,
        "noun": codebook.unit,
        "rules": [
            rule.model_dump() | {"keys": rule.keys, "words": rule.explain(codebook.field)} for rule in codebook.rules
        ],
        "recent": list_recent(member),
        "progress": measure_progress(member),
    }
    context = {
        "codebook": codebook,
        "fields": codebook.unconditional,
        "several": several,
        "arrows": codebook.on_pairs and not several,
        "part": "field" if codebook.non_criteria else "criterion",
        "numbers": any(field.averages for field in codebook.non_criteria),
        "confirmed": any(field.typed or field.buttons[0].toggle for field in codebook.non_criteria),
        "setup": setup,
    }
    return render(request, "coding/desk.html", context)
