"""Repeats of an LLM mapper: copies with the same settings, each making its own calls."""

from dataclasses import dataclass

from django.db import transaction

from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Rater
from annotation.raters import list_raters, pick_mapper
from annotation.studies import changing
from annotation.text import count_of
from mapping.background import queue_run
from mapping.calling.endpoints import Address, pick_key
from mapping.endpoints import check_offered
from mapping.local.panels import draft_panel, pin
from mapping.local.running import Request, freeze_local
from mapping.mappers.versions import check_current, choose_version, draft_mapper, freeze_mapper
from mapping.models import Mapper, Run
from mapping.plans import Plan, plan_run
from mapping.terms import Terms

MAX_REPEATS = 15
_INHERITED = ("key_variable", "concurrency", "timeout", "price_in", "price_out", "budget")


@dataclass(frozen=True)
class Repeats:
    """What is left to do for the original, then for each copy."""

    plans: list[Plan]

    @property
    def original(self) -> Mapper:
        return self.plans[0].mapper

    @property
    def address(self) -> Address:
        return Address(self.original.endpoint)

    @property
    def calls(self) -> int:
        return sum(plan.calls for plan in self.plans)

    @property
    def dollars(self) -> float | None:
        return None if self.plans[0].dollars is None else sum(plan.dollars or 0 for plan in self.plans)

    @property
    def summary(self) -> str:
        """All that a lead agrees to by confirming."""
        return ", ".join(plan.summary for plan in self.plans)

    @property
    def headline(self) -> str:
        each = ", ".join(f"{plan.mapper.title} {plan.calls:,}" for plan in self.plans)
        work = f"{count_of(self.calls, 'call')} to the model {self.original.model} ({each})"
        return f"{work}. The text goes to {self.address.host}."


def plan_repeats(request: Request, name: str, count: int) -> Repeats:
    """`count` includes the original. Each runs on the terms of the original's last run. Writes nothing."""
    study = request.study
    if not 2 <= count <= MAX_REPEATS:
        raise Refusal(f"Repeats number from 2 to {MAX_REPEATS}, counting the original, not {count}.")
    rater = pick_mapper(list_raters(study), name)
    original = Mapper.objects.filter(rater=rater, kind=Mapper.Kind.LLM).first()
    if not original or not (last := original.runs.order_by("id").last()):
        raise Refusal(f"Only an LLM mapper that Adjudica has run can be repeated, and {name} is not one.")
    check_current(study, original)
    if _copy(original).hash != original.hash:
        raise Refusal(f"Adjudica's prompt has changed since {name} was made. Map it again, and repeat the new version.")
    stem = rater.name if rater.version == 1 else f"{rater.name}-v{rater.version}"
    members = [original, *(_choose_copy(original, f"{stem}-repeat{number}") for number in range(2, count + 1))]
    if request.name.casefold() in {member.rater.name.casefold() for member in members}:
        raise Refusal(f"{request.name!r} is one of the members. Give the panel a name of its own.")
    terms = Terms(round_name=request.round_name, **{term: getattr(last, term) for term in _INHERITED})
    return Repeats([plan_run(member, terms) for member in members])


def freeze_repeats(request: Request, repeats: Repeats) -> tuple[Mapper, list[Mapper]]:
    """Stores the panel and its members together, so that a name that is refused costs no call."""
    with changing(request.study):
        names = [plan.mapper.rater.name for plan in repeats.plans[1:]]
        copies = [freeze_mapper(request.study, name, _copy(repeats.original), by=request.by) for name in names]
        members = [repeats.original, *copies]
        return freeze_local(request, draft_panel(Ledger(request.study, only=[]), [m.rater for m in members])), members


def check_key(repeats: Repeats) -> None:
    if repeats.calls:
        pick_key(repeats.address, repeats.plans[0].terms.key_variable)


def check_servable(repeats: Repeats) -> None:
    """A lead may spend only on the operator's endpoints, whatever a terminal ran the original on."""
    check_offered(Run(mapper=repeats.original, key_variable=repeats.plans[0].terms.key_variable))
    check_key(repeats)


@transaction.atomic
def queue_repeats(request: Request, repeats: Repeats) -> Mapper:
    """Leaves the calls to the server. The panel is combined once they end."""
    assert request.by
    check_servable(repeats)
    panel, members = freeze_repeats(request, repeats)
    for member, plan in zip(members, repeats.plans, strict=True):
        if plan.calls:
            queue_run(request.study, pin(member.rater), _copy(member), plan, request.by)
    return panel


def _copy(mapper: Mapper) -> Mapper:
    study, address = mapper.rater.study, Address(mapper.endpoint)
    return draft_mapper(study, mapper.model, address, mapper.parameters, template=mapper.template, schema=mapper.schema)


def _choose_copy(original: Mapper, name: str) -> Mapper:
    study = original.rater.study
    if Rater.everything.filter(study=study, name=name).exclude(mapper__hash=original.hash).exists():
        raise Refusal(
            f"A repeat would be called {name!r}, which is another rater's name. Map under another name first."
        )
    return choose_version(study, name, _copy(original))
