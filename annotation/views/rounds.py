"""Drawing rounds and following them."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.access import study_page
from annotation.blinding import blind, ratable_responses
from annotation.labels import Ledger
from annotation.models import Member, Release, Role, Round
from annotation.rounds.practice import mark_practice, set_answer
from annotation.rounds.progress import measure_rounds
from annotation.rounds.sampling import draw_round, mark_tuning, remove_round, top_up_round
from annotation.unblinding import revealing_page
from annotation.views.forms import posted, refusals_on
from annotation.views.round_forms import DrawForm, RoundForm


@study_page(Role.LEAD)
def rounds(request: HttpRequest, member: Member) -> HttpResponse:
    ledger = Ledger(member.study)
    form = RoundForm(ledger, **posted(request), initial=request.GET.dict())
    context: dict[str, Any] = {"form": form, "rounds": measure_rounds(ledger)}
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            round = draw_round(
                member.study, form.cleaned_data["name"], form.read_draw(), form.read_terms(), by=member.user
            )
            if "preview" not in request.POST:
                messages.success(request, "The round is drawn.")
                return redirect("round", member.study.name, round.name)
            context["preview"] = {"responses": round.picks.count(), "ratings": round.assignments.count()}
            transaction.set_rollback(True)
    return render(request, "rounds/list.html", context)


@study_page(Role.LEAD)
def round_page(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    study, ledger = member.study, Ledger(member.study)
    round = ledger.round(name)
    if request.POST.get("action") == "tuning":
        mark_tuning(round, by=member.user)
        return redirect("round", study.name, name)
    if request.POST.get("action") == "remove":
        remove_round(round, by=member.user)
        return redirect("rounds", study.name)
    form = DrawForm(ledger, **posted(request), initial={"number": 20} | request.GET.dict())
    if form.is_valid():
        with refusals_on(form):
            top_up_round(study, name, form.read_draw(), by=member.user)
            messages.success(request, "The round is topped up.")
            return redirect("round", study.name, name)
    context = {
        "round": round,
        "progress": next(progress for progress in measure_rounds(ledger) if progress.round == round),
        "strata": round.strata.defer("frame").order_by("id"),
        "coders": _describe_coders(round),
        "unseen": round.picks.exclude(response__in=ratable_responses(study)).count(),
        "unanswered": round.picks.filter(answer={}).count(),
        "unexplained": round.picks.filter(answer__isnull=False, reason="").count(),
        "form": form,
    }
    return render(request, "rounds/round.html", context)


def _describe_coders(round: Round) -> list[dict[str, Any]]:
    done = round.assignments.filter(expires_at=None, coder__isnull=False).values("coder", "coder__name")
    skips = dict(round.releases.filter(cause=Release.Cause.SKIPPED).values_list("coder").annotate(Count("id")))
    coders = []
    for row in done.annotate(done=Count("id")).order_by("coder__name"):
        coder = {"name": row["coder__name"], "done": row["done"], "skipped": skips.get(row["coder"], 0)}
        if round.purpose == Round.Purpose.PRACTICE:
            mark = mark_practice(round, row["coder"])
            coder |= {"right": mark.right, "below": mark.state != "through", "waived": mark.waived}
        coders.append(coder)
    return coders


@revealing_page
def practice_answers(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    study = member.study
    round = get_object_or_404(study.rounds, name=name, purpose=Round.Purpose.PRACTICE)
    picks, fields = list(round.picks.order_by("id")), study.codebook.fields
    for pick in picks:
        if request.POST.get("pick") == str(pick.pk):
            answer = {field.key: request.POST.get(f"label:{field.key}", "") for field in fields}
            set_answer(pick, answer, request.POST.get("reason", ""), by=member.user)
            messages.success(request, "The answer is saved.")
            return redirect("practice-answers", study.name, name)
    views = blind(study, [pick.response_id for pick in picks])
    rows = [(pick, views[pick.response_id], [(f, (pick.answer or {}).get(f.key)) for f in fields]) for pick in picks]
    return render(request, "rounds/answers.html", {"round": round, "rows": rows})
