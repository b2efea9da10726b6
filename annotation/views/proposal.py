"""The page on which a lead corrects and confirms the study that was proposed from some files."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from pydantic import ValidationError

from annotation.codebook.pairs import TIE, A, B
from annotation.errors import Refusal
from annotation.importing.options import PANEL, PANEL_PREFIX, REFERENCE
from annotation.importing.uploads import steps
from annotation.importing.uploads.choices import Choices, StudyChoices, make_table_options
from annotation.importing.uploads.proposals.kinds import FAILED, KINDS, PAIR, PASS, PASSED
from annotation.importing.uploads.starting import confirm_proposal, find_proposal
from annotation.text import hash_json, storable
from annotation.views.imports import UploadPage
from annotation.views.studies import require_creator

_MEANINGS = {PASS: {PASSED: "A pass", FAILED: "A fail"}, PAIR: {A: "A is better", TIE: "A tie", B: "B is better"}}
_PANELS = {REFERENCE: "Shown as the reference answer", PANEL: "Shown to coders"}


class ProposalPage(UploadPage):
    def read_choices(self, data: QueryDict, choices: Choices) -> Choices:
        """Columns are guessed afresh for another kind of study, or another table of the files."""
        stored = steps.read_choices(self.upload)
        try:
            shown = StudyChoices.model_validate_json(str(data.get("automatic")))
        except ValidationError:
            raise Refusal("The proposal has changed since this page was shown. Check it and try again.") from None
        choices.study = _read_study(data, shown)
        for file, earlier in zip(choices.files, stored.files, strict=True):
            if choices.study.kind != shown.kind:
                file.columns, file.constants = [], {}
            elif make_table_options(file) != make_table_options(earlier):
                file.columns = []
        return choices

    def start(self, revision: int) -> None:
        confirm_proposal(self.upload, revision, self.user)

    def describe(self) -> dict[str, Any]:
        context, proposed = super().describe(), self.upload.outcome.get("proposal")
        if not proposed:
            return context
        asked, automatic = context["choices"].study, StudyChoices(**proposed["automatic"])
        counts, meant = dict(proposed["counts"]), automatic.meanings
        automatic.meanings = {text: meant[text] for text in counts if text in meant}  # jsonb forgets the keys' order
        edits = asked.model_dump(exclude_defaults=True) if asked.kind == automatic.kind else {"name": asked.name}
        shown = automatic.model_copy(update=edits | {"meanings": automatic.meanings | edits.get("meanings", {})})
        roles = {role: title for role, title in context["roles"].items() if not role.startswith(PANEL_PREFIX)}
        return context | {
            "proposed": proposed,
            "shown": shown,
            "automatic": automatic.model_copy(update={"name": ""}).model_dump_json(),
            "edition": hash_json([proposed["guessed"], proposed["automatic"] | {"name": ""}])[:16],
            "verdicts": [(text, counts.get(text), shown.meanings[text]) for text in automatic.meanings],
            "is_counted": any(counts.values()),
            "meanings": _MEANINGS.get(automatic.kind),
            "kinds": KINDS,
            "roles": roles | _PANELS,
        }


def _read_study(data: QueryDict, shown: StudyChoices) -> StudyChoices:
    """Only what differs from the guess that the page showed, so that the rest follows the columns."""

    def read(name: str) -> str:
        return "\n".join(storable(str(data.get(name, ""))).strip().splitlines())

    asked = StudyChoices(name=read("name"), kind=read("kind") if read("kind") in KINDS else shown.kind)
    if asked.kind != shown.kind:
        return asked
    given: dict[str, Any] = {name: read(name) for name in ("question", "instructions", "lowest", "highest")}
    given["labels"] = [line.strip() for line in read("labels").splitlines() if line.strip()]
    given["ordered"] = None if shown.ordered is None else bool(read("ordered"))
    meant = {text: read(f"meaning-{number}") for number, text in enumerate(shown.meanings)}
    asked.meanings = {text: code for text, code in meant.items() if code != shown.meanings[text]}
    return asked.model_copy(update={name: value for name, value in given.items() if value != getattr(shown, name)})


@never_cache
@login_required
def proposal(request: HttpRequest, upload: int) -> HttpResponse:
    page = ProposalPage(request, find_proposal(user := require_creator(request), upload), user)
    if page.upload.study.is_draft and request.method == "POST" and page.save():
        return redirect("new-study") if page.discarded else redirect("proposal", upload)
    if not page.upload.study.is_draft:
        return redirect("upload", page.upload.study.name, upload)
    return render(request, "studies/proposal.html", page.describe())
