"""A study's mix: every group's shares, plain and corrected, then the figures across groups."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from annotation.codebook import NO_ANSWER, Field
from annotation.errors import Refusal
from annotation.labels import Labels
from annotation.models import Rater
from annotation.text import count_of
from scoring.figures import Group, Results, Row
from scoring.figures.sampling import SHORTFALLS, Basis, Sampling
from scoring.figures.wording import list_some
from scoring.mix.across import read_sets, summarise_groups
from scoring.mix.correcting import Correction
from scoring.mix.reference import Reference
from scoring.mix.rows import MAPPER_ONLY, OVERLAP, POOLED, SHARE, Measure, Mix
from scoring.results.scope import Scope, name_raters, pick_sources
from scoring.stats.arrays import Floats
from scoring.stats.estimation import FEW_CASES, Estimate, Observations, estimate
from scoring.stats.mix import Estimator, label_share, measure_overlap


def measure_mix(
    scope: Scope,
    labels: Sequence[str],
    *,
    field: str | None = None,
    by: str | None = None,
    reference: Reference | None = None,
    compare: Sequence[str] = (),
) -> Mix:
    """One mapper's shares are corrected where a random round allows it; its own then end in `_mapper`."""
    ledger, sources = scope.ledger, pick_sources(scope.ledger, labels)
    coded = ledger.codebook.field_or_grouping(field or ledger.codebook.scored.key)
    target = reference.read_shares(ledger.codebook, coded) if reference else None
    given, groups = ledger.mixture(labels, coded)[0], _find_groups(scope, coded, by)
    if not (given[groups[0].rows] >= 0).any():
        raise Refusal(f"There are no labels of {coded.key} from {', '.join(sources)}. {name_raters(ledger)}")
    sets = read_sets(scope, groups[1:], compare)
    silent = any((each[groups[0].rows] == len(coded.codes)).any() for each in (given, ledger.finals(coded).labels))
    measures = _list_measures(coded, target, silent)
    mix = Mix(coded=coded, measures=measures, groups=[str(group.group) for group in groups[1:]], sets=list(sets))

    by_mapper = [bool(rater and rater.kind == Rater.Kind.MAPPER) for rater in sources.values()]
    sampling, notices = (None, []) if any(by_mapper) else scope.read_sampling(coded)
    counted = [_count_group(scope, coded, given, sampling, group) for group in groups]
    mix.warnings += notices + _warn_gaps(given, groups, [basis for _, basis in counted])
    corrected = _correct_groups(scope, mix, groups, labels[0]) if by_mapper == [True] else []
    mix.corrected = bool(corrected)
    variants = {"": counted}
    if corrected:
        variants = {"": [(shares, None) for shares in corrected], MAPPER_ONLY: counted}

    found = Results()
    for ending, own in variants.items():
        table = [_list_rows(mix, ending, group, *each, target) for group, each in zip(groups, own, strict=True)]
        found.rows += [row for line in table for row in line]
        for index, measure in enumerate(measures if mix.groups else []):
            found.rows += summarise_groups(measure, ending, [line[index] for line in table[1:]], sets, scope.design)
    source = ",".join(sources)
    mix.add(found, field=coded.key, source=source, mixture=len(sources) > 1, seed=scope.design.seed)
    if mix.groups and (fewest := min([len(mix.groups), *(int(each.sum()) for each in sets.values())])) < FEW_CASES:
        mix.warnings.append(f"Figures across groups rest on as few as {fewest}, so their intervals may be too narrow.")
    partly = " where a group allows it" * any(isinstance(shares, str) for shares in corrected)
    kind = " (a mixture)" if len(sources) > 1 else f", corrected for its errors{partly}" if corrected else ""
    finished = scope.finish(mix, f"Mix of {coded.key}, labelled by {source}{kind}", [coded])
    return replace(mix, **vars(finished))


def _find_groups(scope: Scope, field: Field, by: str | None) -> list[Group]:
    """Pooled, then by value. Unlike agreement, a mix keeps failed generations: they are no answer."""
    everything = copy(scope)
    everything.answered = scope.within & scope.ledger.responses.applies(field)
    return [Group(g.rows, group=g.system or g.condition or g.group) for g in everything.group_answers(by)]


def _list_measures(field: Field, target: Floats | None, silent: bool) -> list[Measure]:
    shares = [
        Measure(SHARE, field.title_of(code), code, None if target is None else float(target[index]))
        for index, code in enumerate(field.outcomes)
        if code != NO_ANSWER or silent or (target is not None and target[index])
    ]
    return shares if target is None else [Measure(OVERLAP, "Overlap"), *shares]


def _count_group(
    scope: Scope, field: Field, given: Labels, sampling: Sampling | None, group: Group
) -> tuple[Estimator | str, Basis | None]:
    """People's labels of a finished random sample are design-weighted."""
    labels, design = given[group.rows].astype(np.int64), scope.design.take(group.rows)
    used, basis = labels >= 0, None
    if sampling and (basis := (own := sampling.take(group.rows)).judge(used)) == "sample":
        used, design = own.chosen, replace(design, weights=own.design_weights)
    if not used.any():
        return "No item of the group has a label.", basis
    return partial(estimate, observations=Observations(labels[used], design=design.take(used))), basis


def _warn_gaps(given: Labels, groups: list[Group], bases: list[Basis | None]) -> list[str]:
    if not (missing := int((given[groups[0].rows] < 0).sum())):
        return []
    start = f"There is no label for {missing:,} of {count_of(len(groups[0].rows), 'item')}."
    if bases[0] is None:
        return [f"{start} Uncorrected shares are of the others, and may not hold for the whole."]
    return [f"{start} The shares are design-weighted, from the random sample."] * ("sample" in bases) + [
        f"The shares of {list_some(names)} are of the labelled items only, and may not hold for the whole: {why}."
        for basis, why in SHORTFALLS.items()
        if (names := [group.group or POOLED for group, own in zip(groups, bases, strict=True) if own == basis])
    ]


def _correct_groups(scope: Scope, mix: Mix, groups: list[Group], mapper: str) -> list[Estimator | str]:
    """Empty if no group can be corrected."""
    correction = Correction(scope, mix.coded, mapper)
    corrected = [correction.correct(group.rows) for group in groups]
    if all(isinstance(shares, str) for shares in corrected):
        mix.warnings += [f"These are the mapper's own labels, not corrected for its errors. {corrected[0]}"]
        return []
    obstacles: dict[str, list[str]] = {}
    noisy = []
    for group, shares in zip(groups, corrected, strict=True):
        if isinstance(shares, str):
            obstacles.setdefault(shares, []).append(group.group or POOLED)
        elif (count := correction.count_unchecked(group.rows)) is not None and count < FEW_CASES:
            noisy.append(group.group or POOLED)
    mix.warnings += correction.notices + [f"Not corrected: {list_some(n)}. {why}" for why, n in obstacles.items()]
    if noisy:
        mix.warnings.append(
            f"The correction of {list_some(noisy)} rests on fewer than {FEW_CASES} sampled items each, so it can be "
            "noisier than the mapper's own figure. Noise lowers an overlap, and so the median of overlaps."
        )
    return corrected


def _list_rows(
    mix: Mix, ending: str, group: Group, shares: Estimator | str, basis: Basis | None, target: Floats | None
) -> list[Row]:
    """One for each measure."""
    if isinstance(shares, str):
        estimates = [Estimate(None, reason=shares)] * len(mix.measures)
    else:
        estimates = shares([label_share([label]) for label in range(len(mix.coded.outcomes))])
        estimates = ([] if target is None else [measure_overlap(estimates, shares, target)]) + estimates
    total = len(group.rows)
    return [
        group.make_estimate(
            measure.name(ending), measure.title, each, total=total, complete=each.n == total, basis=basis
        )
        for measure, each in zip(mix.measures, estimates, strict=False)
    ]
