"""Drawing rounds and following them, and the right answers of a practice round."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render

from annotation.access import revealing_page, study_page
from annotation.codebook import NONE, Codebook, Field, MultipleField
from annotation.codebook.multiple import SEPARATOR
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Member, Pick, Release, Role, Round
from annotation.names import pick_round
from annotation.rounds.design import Draw
from annotation.rounds.practice import (
    Practice,
    mark_coders,
    read_solution,
    set_answer,
    view_as_author,
    waive_practice,
    warn_of_reason,
)
from annotation.rounds.progress import describe_coding, describe_differing, list_strata, list_warnings, measure_rounds
from annotation.rounds.sampling import (
    MAX_CODERS,
    RoundOptions,
    describe_last_draw,
    draw_round,
    mark_tuning,
    preview_round,
    remove_round,
    top_up_round,
)
from annotation.rounds.shares import parse_share
from annotation.rounds.suggestion import suggest_round, warn_of_team
from annotation.text import count_of
from annotation.views.forms import EditForm, name_subject, posted, refusals_on

_MOST_INPUTS = 900  # Django refuses a form with over 1,000


class DrawForm(EditForm):
    amount = forms.ChoiceField(
        label="How many",
        initial="per_system",
        choices={
            "per_system": "This number for each system and condition",
            "size": "This number in all",
            "all": "All that fit",
        },
    )
    number = forms.IntegerField(min_value=1, initial=100, required=False)
    mapper = forms.ChoiceField(
        label="Stratify to correct this mapper’s errors",
        help_text="Recommended for an audit. {Subject}s that it failed on are added.",
        required=False,
    )
    by = forms.ChoiceField(
        label="Stratify by an attribute", help_text="At least two are drawn from each value.", required=False
    )
    where = forms.ChoiceField(label="Only {subject}s whose…", required=False)
    equals = forms.CharField(label="…has this value", required=False)
    target = forms.ChoiceField(
        label="Target", help_text="A targeted round says nothing about other {subject}s.", required=False
    )
    seed = forms.IntegerField(
        min_value=0, required=False, help_text="Leave it empty for a random one, which is recorded."
    )

    def __init__(self, ledger: Ledger, **arguments: Any) -> None:
        super().__init__(**arguments)
        mappers = [ledger.title(mapper) for mapper in ledger.mappers]
        self.subject, columns = ledger.codebook.subject, ["system", "condition", "split", "gold", "repeat"]
        name_subject(self, self.subject)
        if self.subject == "prompt":  # there are no systems
            amount, columns = self.fields["amount"], ["split", "gold"]
            amount.choices, amount.initial = amount.choices[1:], "size"  # type: ignore[attr-defined]
        if ledger.codebook.on_pairs:
            self._ask_of_pairs()
        if not any(ledger.responses.gold.names):
            columns.remove("gold")
        columns += ledger.responses.attribute_names
        targets = {f"failures:{name}": f"Where {name} failed" for name in mappers}
        targets |= {
            f"differ:{a},{b}": f"Where {a} and {b} differ" for i, a in enumerate(mappers) for b in mappers[i + 1 :]
        }
        for name, blank, offered in (
            ("mapper", "No", dict(zip(mappers, mappers, strict=True))),
            ("by", "No", dict(zip(columns, columns, strict=True))),
            ("where", "No limit", dict(zip(columns, columns, strict=True))),
            ("target", "None: draw at random", targets),
        ):
            self.fields[name].choices = {"": blank} | offered  # type: ignore[attr-defined]

    def _ask_of_pairs(self) -> None:
        amount = self.fields["amount"]
        choices = {"size": "This number of pairs", "per_system": "About this number with each system"}
        amount.choices, amount.initial = choices | {"all": "All that fit"}, "size"  # type: ignore[attr-defined]
        amount.help_text = "All systems share one sample, and a pair counts for both of its own."
        self.fields["by"].help_text += " By system means by match-up."
        self.fields["where"].help_text = "A system’s pairs are those with it on either side."

    def read_draw(self) -> Draw:
        data = self.cleaned_data
        if data["amount"] != "all" and not data["number"]:
            raise Refusal(f"Give the number of {self.subject}s to draw.")
        kind, _, names = data["target"].partition(":")
        return Draw(
            size=data["number"] if data["amount"] == "size" else None,
            per_system=data["number"] if data["amount"] == "per_system" else None,
            by=[data["by"]] if data["by"] else [],
            mapper=data["mapper"],
            where={data["where"]: data["equals"]} if data["where"] else {},
            failures_of=[names] if kind == "failures" else [],
            disagreement_of=names.split(",") if kind == "differ" else [],
            seed=data["seed"],
        )


class RoundForm(DrawForm):
    name = forms.CharField(help_text="Letters, digits, _ . and -, with no spaces.")
    use = forms.ChoiceField(
        label="What is it for?",
        choices={
            "coding": "Coding: its labels count",
            "tuning": "Improving a mapper’s prompt: audits leave it out",
            "practice": "Practice: shows the right answer after each try",
        },
    )
    coders = forms.IntegerField(
        label="Coders for each {subject}",
        help_text="Working alone, take 1. With 2, you also learn how far people agree.",
        min_value=1,
        max_value=MAX_CODERS,
        initial=2,
    )
    second = forms.ChoiceField(
        label="Which {subject}s get that many?",
        choices={
            "": "All",
            "overlap": "A random share",
            "confirm": "That share, and where the mapper differs",
        },
        help_text="The others get one coder. Coders are not told which is which.",
        required=False,
    )
    share = forms.CharField(label="The random share", help_text="Such as 25% or 0.25.", required=False)
    rule = forms.ChoiceField(
        label="A label is final when",
        choices={Round.Rule.UNANIMITY.value: "all its coders agree", Round.Rule.MAJORITY.value: "more than half agree"},
    )
    pass_mark = forms.IntegerField(
        label="Pass mark for practice, in percent", min_value=1, max_value=100, required=False
    )
    usual = ("amount", "number", "mapper", "coders", "name")
    field_order = [*usual, "use", "rule", "second", "share"]

    def __init__(self, ledger: Ledger, **arguments: Any) -> None:
        super().__init__(ledger, **arguments)
        codebook, rule = ledger.codebook, self.fields["rule"]
        if differing := describe_differing(codebook):
            self.fields["second"].help_text += f" The last choice adds those where the first coder differs{differing}."
        if any(field.averages for field in codebook.fields):
            rule.label = "An answer is final when"
            rule.help_text = "Numbers are averaged. They agree unless further apart than the field’s tolerance."
        elif codebook.primary.derived:
            rule.label = "A criterion’s grade is final when"

    @property
    def parts(self) -> list[dict[str, Any]]:
        """The usual fields and the rest, each as `form.html` takes a form. The rest unfold once any is in use."""
        usual, rest = (
            [each for each in self.visible_fields() if (each.name in self.usual) == u] for u in (True, False)
        )
        in_use = any(each.errors or each.value() not in (None, "", "coding", Round.Rule.UNANIMITY) for each in rest)
        first = {
            "visible_fields": usual,
            "hidden_fields": self.hidden_fields(),
            "non_field_errors": self.non_field_errors(),
        }
        return [first, {"visible_fields": rest, "in_use": in_use}]

    def read_options(self) -> RoundOptions:
        data = self.cleaned_data
        mark = data["pass_mark"] and data["pass_mark"] / 100
        if data["second"] and not data["share"]:
            raise Refusal("Give the random share, such as 25%.")
        if data["share"] and not data["second"]:
            raise Refusal(f"Under “{self['second'].label}” say what the random share is for, or clear it.")
        share = {data["second"]: parse_share(data["share"])} if data["second"] else {}
        practice, tuning = data["use"] == "practice", data["use"] == "tuning"
        return RoundOptions(data["coders"], data["rule"], practice, mark, tuning, **share)


class SolutionForm(EditForm):
    """One of many on its page. It is bound only if `posted` holds it; `pick` there names one that comes alone.

    `codebook` is narrowed to the response.
    """

    def __init__(self, codebook: Codebook, pick: Pick, posted: QueryDict | None = None) -> None:
        solution, alone = read_solution(pick), posted and posted.get("pick") == str(pick.pk)
        several = {field.key: field for field in codebook.fields if isinstance(field, MultipleField)}
        initial = {
            f"label:{key}": (several[key].split(code) or [NONE]) if key in several else code
            for key, code in solution.answer.items()
        }
        super().__init__(
            posted if alone or f"{pick.pk}-stamp" in (posted or ()) else None,
            prefix=None if alone else str(pick.pk),
            initial=initial | {"reason": solution.reason, "stamp": solution.stamp},
        )
        self._keys = [field.key for field in codebook.fields]
        for field in codebook.fields:
            self.fields[f"label:{field.key}"] = _ask_solution(field.for_decisions)
        self.fields["reason"] = forms.CharField(required=False, widget=forms.Textarea({"rows": 3}))
        self.fields["reason"].help_text = warn_of_reason(pick)

    def read_answer(self) -> dict[str, str]:
        given = {key: self.cleaned_data[f"label:{key}"] for key in self._keys}
        return {key: SEPARATOR.join(each) if isinstance(each, list) else each for key, each in given.items()}


def _ask_solution(field: Field) -> forms.Field:
    choices = {button.code: button.title for button in field.buttons}
    if isinstance(field, MultipleField):
        choices |= {NONE: field.title_of(NONE)}
        hint, boxes = "With no box ticked, any answer will do.", forms.CheckboxSelectMultiple
        return forms.MultipleChoiceField(
            label=field.title, choices=choices, help_text=hint, widget=boxes, required=False
        )
    if field.typed:
        return forms.CharField(label=field.title, help_text=field.typed, required=False)
    return forms.ChoiceField(label=field.title, choices={"": "Any answer will do"} | choices, required=False)


@study_page(Role.LEAD)
def rounds(request: HttpRequest, member: Member) -> HttpResponse:
    ledger = Ledger(member.study)
    initial = request.GET.dict() or ({} if request.method == "POST" else _suggest(ledger))
    form, preview = RoundForm(ledger, **posted(request), initial=initial), None
    if form.is_valid():
        with refusals_on(form):
            asked = member.study, form.cleaned_data["name"], form.read_draw(), form.read_options()
            if "preview" not in request.POST:
                round = draw_round(*asked, by=member.user)
                messages.success(request, f"The round is drawn. {describe_last_draw(round)}".strip())
                return redirect("round", member.study.name, round.name)
            preview = preview_round(*asked)
    context = {"form": form, "rounds": measure_rounds(ledger), "preview": preview, "empty": not len(ledger.responses)}
    return render(request, "rounds/list.html", context)


def _suggest(ledger: Ledger) -> dict[str, Any]:
    if not len(ledger.responses):
        return {}
    draw = (suggestion := suggest_round(ledger)).draw
    # Never "all", under which a number that someone types would be ignored.
    by_system = ledger.codebook.subject == "response"
    number = draw.per_system or draw.size or suggestion.most
    size = {"amount": "per_system" if by_system else "size", "number": number}
    return size | {"name": suggestion.name, "mapper": suggestion.mapper, "coders": suggestion.coders}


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
            round = top_up_round(study, name, form.read_draw(), by=member.user, stamp=form.cleaned_data["stamp"])
            messages.success(request, f"The round is topped up. {describe_last_draw(round)}".strip())
            return redirect("round", study.name, name)
    practice = round.purpose == Round.Purpose.PRACTICE
    context = {
        "round": round,
        "progress": next(progress for progress in measure_rounds(ledger) if progress.round == round),
        "coding": describe_coding(round),
        "strata": list_strata(round),
        "coders": _describe_learners(round) if practice else _describe_coders(round),
        "coded": round.ratings.exists(),
        "warnings": list_warnings(round) + warn_of_team(round),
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
    marks = mark_coders(round, [member.rater_id for member in members])
    return [
        {"name": member.user.username, "mark": mark, "held": mark.state in (Practice.FAILED, Practice.UNREADY)}
        for member, mark in zip(members, marks, strict=True)
        if member.role == Role.CODER or mark.answered
    ]


@revealing_page
def practice_answers(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    """One form holds every answer on the page, so that saving one loses no other."""
    study = member.study
    round = get_object_or_404(study.rounds, name=name, purpose=Round.Purpose.PRACTICE)
    inputs = sum(len(field.buttons) if isinstance(field, MultipleField) else 1 for field in study.codebook.fields)
    size = min(max(_MOST_INPUTS // (inputs + 2), 1), 50)
    page = Paginator(round.picks.order_by("id"), size).get_page(request.GET.get("page"))
    picks = list(page)
    views = view_as_author(study, [pick.response_id for pick in picks]).blind()
    codebooks = {pk: view.narrow(study.codebook) for pk, view in views.items()}
    forms = [SolutionForm(codebooks[pick.response_id], pick, request.POST) for pick in picks]
    saved = [_save_solution(member, pick, form) for pick, form in zip(picks, forms, strict=True)]
    if request.method == "POST" and not any(form.errors for form in forms):
        messages.success(request, f"Saved {count_of(sum(saved), 'answer')}." if any(saved) else "Nothing was changed.")
        return redirect(request.get_full_path())
    if held := sum(bool(form.errors) for form in forms):
        messages.error(request, f"Saved {count_of(sum(saved), 'answer')}, and held back {held:,}: see below.")
    rows = [
        (views[pick.response_id], form if form.errors else SolutionForm(codebooks[pick.response_id], pick))
        for pick, form in zip(picks, forms, strict=True)
    ]
    return render(request, "rounds/answers.html", {"round": round, "rows": rows, "page": page})


def _save_solution(member: Member, pick: Pick, form: SolutionForm) -> bool:
    if form.is_valid():
        with refusals_on(form):
            data = form.cleaned_data
            return set_answer(pick, form.read_answer(), data["reason"], by=member.user, stamp=data["stamp"])
    return False
