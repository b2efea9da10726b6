"""How many ratings each response is waiting for, and whether anyone is left to give them."""

from collections.abc import Callable, Sequence

import numpy as np

from annotation.labels.columns import Mask, load_columns
from annotation.labels.finals import Demand
from annotation.labels.responses import Responses
from annotation.models import Exposure, Member, Pick, Release, Role, Round, Study


def load_picks(rounds: Sequence[Round], responses: Responses, scope: dict[str, object]) -> dict[int, Mask]:
    (round_ids, response_ids), _ = load_columns(
        Pick.objects.filter(round__in=[round.pk for round in rounds] or [0], **scope), ("round_id", "response_id")
    )
    return {round.pk: responses.mask_of(response_ids[round_ids == round.pk]) for round in rounds}


def load_demand(
    study: Study,
    rounds: Sequence[Round],
    picks: dict[int, Mask],
    responses: Responses,
    rated_by: Callable[[int], Mask],
    scope: dict[str, object],
) -> Demand:
    coders, majority = np.zeros(len(responses), np.int64), np.zeros(len(responses), bool)
    # The last to write wins: most coders, then unanimity.
    for round in sorted(rounds, key=lambda round: (round.coders, round.rule == Round.Rule.UNANIMITY)):
        if round.purpose != Round.Purpose.PRACTICE:
            coders[picks[round.pk]] = round.coders
            majority[picks[round.pk]] = round.rule == Round.Rule.MAJORITY

    ended = Release.objects.filter(round__study=study, **scope).exclude(cause=Release.Cause.EXPIRED)
    (quitters, passed), _ = load_columns(ended, ("coder_id", "response_id"))
    (viewers, seen), _ = load_columns(Exposure.objects.filter(coder__study=study, **scope), ("coder_id", "response_id"))
    team = find_team(study)
    someone_left = np.zeros(len(responses), bool)
    for member in team:
        if not member.retired_at and not member.unblinded_at:
            coder = member.rater_id
            out = responses.mask_of(np.concatenate([passed[quitters == coder], seen[viewers == coder]]))
            someone_left |= ~(out | rated_by(coder))
    # A team that is still too small is waiting for invitations, which is no dispute unless someone skipped.
    was_possible = (coders <= len(team)) | responses.mask_of(passed)
    return Demand(coders, majority, stranded=(coders > 0) & was_possible & ~someone_left)


def find_team(study: Study) -> list[Member]:
    """Adjudicators and leads may code, but are counted on only once they have."""
    members = study.members.select_related("rater")
    return [m for m in members if m.role == Role.CODER or m.rater.ratings.filter(source=None).exists()]
