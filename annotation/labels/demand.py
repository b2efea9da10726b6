"""How many ratings each response is waiting for, and whether anyone is left to give them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from annotation.labels.columns import Mask, Positions, load_columns
from annotation.labels.responses import Responses
from annotation.models import Exposure, Member, Pick, Release, Role, Round, Study


@dataclass(frozen=True)
class Demand:
    """What each response's most demanding round asks."""

    coders: Positions
    """0 outside a round, where one rating is enough."""
    majority: Mask
    stranded: Mask
    """It is short of ratings, and no one is left to give them."""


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
    rated: tuple[Positions, Positions],
    scope: dict[str, object],
) -> Demand:
    """`rated` pairs raters' ids with the ids of the responses that they have answered in full."""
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
    active = [member.rater_id for member in team if not member.retired_at and not member.unblinded_at]
    who, rows = (
        np.concatenate([quitters, viewers, rated[0]]),
        responses.rows_of(np.concatenate([passed, seen, rated[1]])),
    )
    out = np.unique((who * len(responses) + rows)[np.isin(who, active) & (rows >= 0)])
    someone_left = np.bincount(out % max(len(responses), 1), minlength=len(responses)) < len(active)
    # A team that is still too small is waiting for invitations, which is no dispute unless someone skipped.
    was_possible = (coders <= len(team)) | responses.mask_of(passed)
    return Demand(coders, majority, stranded=(coders > 0) & was_possible & ~someone_left)


def find_team(study: Study) -> list[Member]:
    """Adjudicators and leads may code, but are counted on only once they have."""
    members = study.members.select_related("rater")
    return [m for m in members if m.role == Role.CODER or m.rater.ratings.filter(source=None).exists()]
