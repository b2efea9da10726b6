"""Counts imported ratings toward a round, and recreates the rounds of a long export."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count

from annotation.errors import Refusal
from annotation.importing.draft import DraftRater, DraftResponse, RoundDemand
from annotation.importing.plan import DeclaredSample, ImportPlan
from annotation.messages import Option
from annotation.models import Assignment, Pick, Round, Study
from annotation.names import pick_round
from annotation.storage.bulk import in_batches, raw_batches
from annotation.studies import check_name

_BATCH = 900
_UNNAMED = "imported"


def find_round(study: Study, name: str) -> Round:
    round = pick_round(study.rounds.all(), name)
    if round.purpose == Round.Purpose.PRACTICE:
        remedy = Option("leave --round out.", "choose no round.")
        raise Refusal(f"{name!r} is a practice round, whose ratings do not count. Name another, or ", remedy)
    return round


def plan_rounds(study: Study, plan: ImportPlan) -> None:
    """Picks only the responses that no stored round asks as much of, so that a second import adds nothing."""
    if not plan.draft.demands:
        return
    rounds = {round.pk: round for round in study.rounds.all()}
    ranks = {pk: _rank(r.coders, r.rule) for pk, r in rounds.items() if r.purpose != Round.Purpose.PRACTICE}
    asked: dict[int, tuple[int, bool]] = {}
    for batch in raw_batches(Pick.objects.filter(round__in=list(ranks) or [0]).values_list("response_id", "round_id")):
        for pk, round_id in batch:
            asked[pk] = max(ranks[round_id], asked.get(pk, (0, False)))
    groups: dict[RoundDemand, list[DraftResponse]] = defaultdict(list)
    for response, demand in {r.joined or r: demand for r, demand in plan.draft.demands.items()}.items():
        if _rank(demand.coders, demand.rule) > asked.get(response.pk, (0, False)):
            groups[demand].append(response)
    taken = _list_names(study)
    for demand in sorted(groups, key=lambda demand: (not demand.round, -len(groups[demand]))):
        # A response that no one has coded yet has no row that names its round.
        alike = [other for other in plan.rounds if other[:2] == demand[:2]]
        if not demand.round and len(alike) == 1:
            plan.rounds[alike[0]] += groups[demand]
        else:
            plan.rounds[demand._replace(round=_choose_name(demand.round, taken))] = groups[demand]


def plan_sample(study: Study, plan: ImportPlan, raters: list[DraftRater], strata: Sequence[str]) -> None:
    """Plans a random round for the responses that people labelled, unless an earlier import declared them."""
    coded = {r.joined or r for rater in raters if rater.kind != "mapper" for r in rater.responses}
    if not coded or plan.round or plan.rounds:
        option, remedy = Option("--random-sample", "“A random sample”"), Option("Leave it out.", "Untick it.")
        raise Refusal(option, " is for coders' or final labels that belong to no round. ", remedy)
    drawn = Pick.objects.filter(round__study=study, round__purpose=Round.Purpose.RANDOM)
    if not {response.pk for response in coded} <= set(drawn.values_list("response_id", flat=True)):
        plan.sample = DeclaredSample(_choose_name("imported-sample", _list_names(study)), coded, strata)


def _list_names(study: Study) -> set[str]:
    return {name.casefold() for name in Round.everything.filter(study=study).values_list("name", flat=True)}


def _rank(coders: int, rule: str) -> tuple[int, bool]:
    return coders, rule == Round.Rule.UNANIMITY


def _choose_name(wish: str, taken: set[str]) -> str:
    try:
        check_name("round", wish)
    except Refusal:
        wish = _UNNAMED
    names = chain([wish], (f"{wish[:56]}-{number}" for number in count(2)))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())
    return name


def finish_slots(plan: ImportPlan) -> None:
    """Marks a slot done for each rating: the coder's own if they hold one, else an open one if there is any."""
    practice = set(Round.objects.filter(purpose=Round.Purpose.PRACTICE).values_list("id", flat=True))
    for ids in in_batches(plan.slots, _BATCH):
        slots = defaultdict(list)
        query = Assignment.objects.select_for_update().filter(response_id__in=ids).order_by("id")
        # Overlapping rounds share their slots. Tested here, so that SQLite keeps to the index on responses.
        for pk, response_id, round_id, holder in query.values_list("id", "response_id", "round_id", "coder_id"):
            if round_id not in practice:
                slots[response_id].append((pk, holder))
        done = defaultdict(list)
        for response_id, found in slots.items():
            held = {holder: pk for pk, holder in found if holder}
            free = (pk for pk, holder in found if not holder)
            for coder in plan.slots[response_id]:
                if slot := held.get(coder.pk) or next(free, None):
                    done[coder.pk].append(slot)
        for coder_id, pks in done.items():
            Assignment.objects.filter(id__in=pks).update(coder_id=coder_id, expires_at=None)
