"""Repeats of an LLM mapper: copies with the same settings, each making its own calls."""

from dataclasses import dataclass

from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Rater
from annotation.names import list_raters, pick_mapper
from annotation.studies import changing
from annotation.text import count_of
from mapping.client.requests import Address, pick_key
from mapping.mappers.llm import copy_llm
from mapping.mappers.panel import draft_panel
from mapping.mappers.plans import RunPlan, plan_run
from mapping.mappers.results import check_current
from mapping.mappers.versions import MapperRequest, choose_version, freeze_mapper
from mapping.models import Mapper
from mapping.runs.budget import RunOptions

MAX_REPEATS = 15
_INHERITED = ("key_variable", "concurrency", "timeout", "price_in", "price_out", "budget")


@dataclass(frozen=True)
class RepeatPlan:
    """What is left to do for the original, then for each copy."""

    plans: list[RunPlan]

    @property
    def original(self) -> Mapper:
        return self.plans[0].mapper

    @property
    def address(self) -> Address:
        return self.original.address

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


def plan_repeats(request: MapperRequest, name: str, count: int) -> RepeatPlan:
    """`count` includes the original. Each runs on the options of the original's last run. Writes nothing."""
    study = request.study
    if not 2 <= count <= MAX_REPEATS:
        raise Refusal(f"Repeats number from 2 to {MAX_REPEATS}, counting the original, not {count}.")
    rater = pick_mapper(list_raters(study), name)
    original = Mapper.objects.filter(rater=rater, kind=Mapper.Kind.LLM).first()
    if not original or not (last := original.last_run):
        raise Refusal(f"Only an LLM mapper that Adjudica has run can be repeated, and {name} is not one.")
    check_current(original)
    if copy_llm(original).hash != original.hash:
        raise Refusal(f"Adjudica's prompt has changed since {name} was made. Map it again, and repeat the new version.")
    stem = rater.name if rater.version == 1 else f"{rater.name}-v{rater.version}"
    members = [original, *(_choose_copy(original, f"{stem}-repeat{number}") for number in range(2, count + 1))]
    if request.name.casefold() in {member.rater.name.casefold() for member in members}:
        raise Refusal(f"{request.name!r} is one of the members. Give the panel a name of its own.")
    options = RunOptions(round_name=request.round_name, **{option: getattr(last, option) for option in _INHERITED})
    return RepeatPlan([plan_run(member, options) for member in members])


def freeze_repeats(request: MapperRequest, repeats: RepeatPlan) -> tuple[Mapper, list[Mapper]]:
    """Stores the panel and its members together, so that a name that is refused costs no call."""
    with changing(request.study):
        named = [MapperRequest(request.study, plan.mapper.rater.name, by=request.by) for plan in repeats.plans[1:]]
        copies = [freeze_mapper(each, copy_llm(repeats.original)) for each in named]
        members = [repeats.original, *copies]
        return freeze_mapper(request, draft_panel(Ledger(request.study, only=[]), [m.rater for m in members])), members


def check_key(repeats: RepeatPlan) -> None:
    if repeats.calls:
        pick_key(repeats.address, repeats.plans[0].options.key_variable)


def _choose_copy(original: Mapper, name: str) -> Mapper:
    study = original.study
    if Rater.everything.filter(study=study, name=name).exclude(mapper__hash=original.hash).exists():
        raise Refusal(
            f"A repeat would be called {name!r}, which is another rater's name. Map under another name first."
        )
    return choose_version(MapperRequest(study, name), copy_llm(original))
