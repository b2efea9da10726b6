"""Drawing rounds and following them, and the right answers of a practice round."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.access import study_page
from annotation.blinding import blind
from annotation.labels import Ledger
from annotation.models import Member, Pick, Release, Role, Round
from annotation.rounds.names import pick_round
from annotation.rounds.practice import Practice, mark_practice, set_answer, waive_practice
from annotation.rounds.progress import list_warnings, measure_rounds
from annotation.rounds.sampling import draw_round, mark_tuning, preview_round, remove_round, top_up_round
from annotation.text import count_of
from annotation.unblinding import revealing_page
from annotation.views.forms import posted, refusals_on
from annotation.views.round_forms import DrawForm, RoundForm, SolutionForm

_MOST_INPUTS = 900  # Django refuses a form with over 1,000


@study_page(Role.LEAD)
def rounds(request: HttpRequest, member: Member) -> HttpResponse:
    ledger = Ledger(member.study)
    form, preview = RoundForm(ledger, **posted(request), initial=request.GET.dict()), None
    if form.is_valid():
        with refusals_on(form):
            asked = member.study, form.cleaned_data["name"], form.read_draw(), form.read_terms()
            if "preview" not in request.POST:
                round = draw_round(*asked, by=member.user)
                messages.success(request, "The round is drawn.")
                return redirect("round", member.study.name, round.name)
            preview = preview_round(*asked)
    return render(request, "rounds/list.html", {"form": form, "rounds": measure_rounds(ledger), "preview": preview})


@study_page(Role.LEAD)
def round_page(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    study, action = member.study, request.POST.get("action")
    round = pick_round(study.rounds.all(), name)
    if action == "remove":
        remove_round(round, by=member.user)
        return redirect("rounds", study.name)
    if action == "tuning":
        mark_tuning(round, by=member.user)
        return redirect("round", study.name, name)
    if action == "waive":
        coder = get_object_or_404(study.members, user__username=request.POST.get("username", ""))
        waive_practice(coder, round, by=member.user)
        return redirect("round", study.name, name)
    ledger = Ledger(study)
    form = DrawForm(ledger, **posted(request), initial={"number": 20, **request.GET.dict(), "stamp": len(round.draws)})
    if form.is_valid():
        with refusals_on(form):
            top_up_round(study, name, form.read_draw(), by=member.user, stamp=form.cleaned_data["stamp"])
            messages.success(request, "The round is topped up.")
            return redirect("round", study.name, name)
    practice = round.purpose == Round.Purpose.PRACTICE
    context = {
        "round": round,
        "progress": next(progress for progress in measure_rounds(ledger) if progress.round == round),
        "strata": round.strata.defer("frame").order_by("id"),
        "coders": _describe_learners(round) if practice else _describe_coders(round),
        "coded": round.ratings.exists(),
        "warnings": list_warnings(round),
        "unexplained": practice and round.picks.exclude(answer={}).filter(reason="").count(),
        "form": form,
    }
    return render(request, "rounds/round.html", context)


def _describe_coders(round: Round) -> list[dict[str, Any]]:
    done = round.assignments.filter(expires_at=None, coder__isnull=False).values("coder", "coder__name")
    skips = dict(round.releases.filter(cause=Release.Cause.SKIPPED).values_list("coder").annotate(Count("id")))
    return [
        {"name": row["coder__name"], "done": row["done"], "skipped": skips.get(row["coder"], 0)}
        for row in done.annotate(done=Count("id")).order_by("coder__name")
    ]


def _describe_learners(round: Round) -> list[dict[str, Any]]:
    """Every coder, and those of other roles who have begun."""
    members = round.study.members.filter(retired_at=None).select_related("user").order_by("user__username")
    marks = [(member, mark_practice(round, member.rater_id)) for member in members]
    return [
        {"name": member.user.username, "mark": mark, "held": mark.state in (Practice.FAILED, Practice.UNREADY)}
        for member, mark in marks
        if member.role == Role.CODER or mark.answered
    ]


@revealing_page
def practice_answers(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    """One form holds every answer on the page, so that saving one loses no other."""
    study = member.study
    round = get_object_or_404(study.rounds, name=name, purpose=Round.Purpose.PRACTICE)
    size = min(max(_MOST_INPUTS // (len(study.codebook.fields) + 2), 1), 50)
    page = Paginator(round.picks.order_by("id"), size).get_page(request.GET.get("page"))
    picks = list(page)
    forms = [SolutionForm(study.codebook, pick, request.POST) for pick in picks]
    saved = [_save_solution(member, pick, form) for pick, form in zip(picks, forms, strict=True)]
    if request.method == "POST" and not any(form.errors for form in forms):
        messages.success(request, f"Saved {count_of(sum(saved), 'answer')}." if any(saved) else "Nothing was changed.")
        return redirect(request.get_full_path())
    if held := sum(bool(form.errors) for form in forms):
        messages.error(request, f"Saved {count_of(sum(saved), 'answer')}, and held back {held:,}: see below.")
    views = blind(study, [pick.response_id for pick in picks])
    rows = [
        (views[pick.response_id], form if form.errors else SolutionForm(study.codebook, pick))
        for pick, form in zip(picks, forms, strict=True)
    ]
    return render(request, "rounds/answers.html", {"round": round, "rows": rows, "page": page})


def _save_solution(member: Member, pick: Pick, form: SolutionForm) -> bool:
    if form.is_valid():
        with refusals_on(form):
            data = form.cleaned_data
            return set_answer(pick, form.read_answer(), data["reason"], by=member.user, stamp=data["stamp"])
    return False
