"""The mix of a field's labels in each group of items, and its overlap with a reference mix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from annotation.codebook import NO_ANSWER, ChoiceField, Codebook, MultipleField
from annotation.errors import Refusal
from annotation.matching import fold_label
from annotation.messages import Message, Option
from annotation.models import Rater
from annotation.rounds.allocation import MINIMUM
from annotation.text import count_of
from scoring.analyses.corrected import gather_evidence
from scoring.analyses.mix_reference import Reference
from scoring.analyses.scope import Scope
from scoring.analyses.sources import list_mappers, name_raters, pick_sources
from scoring.figures.corrected import MAPPER_ONLY
from scoring.figures.evidence import BY_WAY_OF, Evidence
from scoring.figures.rows import Group, Key, Place, Results, Row, list_some, make_estimate
from scoring.figures.weighting import SHORT, Basis, Labelling
from scoring.stats.arrays import Bools, Floats, Ints
from scoring.stats.bootstrap import Design
from scoring.stats.bounds import FEW_CASES
from scoring.stats.correction import CERTAIN, estimate_corrected
from scoring.stats.estimation import Estimate, Observations, estimate
from scoring.stats.mix import Estimator, compare_medians, label_share, measure_overlap, measure_quartiles

_YES, _NO = {"1", "1.0", "true", "yes", "y"}, {"0", "0.0", "false", "no", "n", ""}
_QUARTILES = {"q1": "first quartile", "median": "median", "q3": "third quartile"}
Mixed = ChoiceField | MultipleField
_Counted = tuple[Estimator | str, Basis | None]
"""For one group: how to estimate a share, or why it cannot be."""


@dataclass(frozen=True)
class Quantity:
    """Something that each group has one value of: its overlap, or the share of the label with this code."""

    title: str
    code: str | None = None
    reference: float | None = None

    def make_key(self, suffix: str = "") -> Key:
        return Key("share", (self.code,), suffix=suffix, escaped=True) if self.code else Key("overlap", suffix=suffix)


@dataclass(kw_only=True)
class Mix(Results):
    field: Mixed
    quantities: list[Quantity]
    """The overlap first, if there is a reference."""
    groups: list[str]
    sets: list[str]
    obstacles: dict[str, list[str]] | None
    """The groups that each keeps from being corrected. None where none was."""

    @cached_property
    def _index(self) -> dict[tuple[Key, str | None], Row]:
        return {(row.key, row.group): row for row in self.rows}

    def find(self, quantity: Quantity, group: str | None, suffix: str = "") -> Row:
        return self._index[quantity.make_key(suffix), group]

    def name_group(self, group: str | None) -> str:
        return group or f"All {self.subject}s"

    @property
    def corrected(self) -> bool:
        return self.obstacles is not None

    @property
    def overlap(self) -> Quantity | None:
        return None if self.quantities[0].code else self.quantities[0]

    @property
    def labels(self) -> list[Quantity]:
        return [each for each in self.quantities if each.code]

    @property
    def variants(self) -> dict[str, str]:
        """A title for each suffix."""
        return {"": "Corrected", MAPPER_ONLY: "Mapper only"} if self.corrected else {"": ""}

    def rank_groups(self) -> list[str]:
        """Closest to the reference first."""
        if not (overlap := self.overlap):
            return self.groups
        values = {g: [self.find(overlap, g, suffix).value for suffix in self.variants] for g in self.groups}
        return sorted(self.groups, key=lambda g: -next((value for value in values[g] if value is not None), -1))


def list_mixed(codebook: Codebook) -> list[Mixed]:
    """The fields whose labels have shares."""
    return [field for field in codebook.measurable if isinstance(field, Mixed) and not codebook.on_pairs]


def choose_mixed(codebook: Codebook, key: str | None) -> Mixed:
    """By default, the first."""
    if codebook.on_pairs:
        where = Option("`adjudica score` gives each system's win rate.", "Each system’s win rate is under Scores.")
        raise Refusal("Pairs have no mix of labels, since A and B stand for other systems in each pair. ", where)
    field = codebook.field_or_grouping(key) if key else next(iter(list_mixed(codebook)), codebook.primary)
    if not isinstance(field, Mixed):
        where = Option("`adjudica score` gives its mean.", "Its mean is under Scores.")
        raise Refusal(f"{field.key!r} is a number, so it has no mix of labels. ", where)
    return field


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
    coded = choose_mixed(ledger.codebook, field)
    choices = [coded] if isinstance(coded, ChoiceField) else [coded.binary(n) for n in range(len(coded.labels))]
    target = reference.read_shares(ledger.codebook, coded) if reference else None
    # Failed generations are kept at their full weight, as no answer. A dispute is a gap like any other.
    answered = np.zeros(len(scope.within), bool)
    labellings = [replace(scope.read_labels(sources, each)[0], no_response=answered, disputed=None) for each in choices]
    given = labellings[0]
    parts = scope.group_answers(by, scope.within & ledger.responses.applies(coded))
    groups = [Group(part.rows, Place(group=next(filter(None, part.place), None))) for part in parts]
    if not (given.labels[scope.answered if scope.answered.any() else groups[0].rows] >= 0).any():
        raise Refusal(f"There are no labels of {coded.key} from {', '.join(sources)}. {name_raters(ledger)}")
    sets = _read_sets(scope, groups[1:], compare)
    silent = any(
        (each[groups[0].rows] == choices[0].no_answer).any()
        for each in (given.labels, ledger.finals(choices[0]).labels)
    )
    quantities = _list_quantities(coded, target, silent)

    counted = [[_count_group(each.take(group.rows)) for each in labellings] for group in groups]
    found = Results(warnings=list(scope.read_sample(coded).notices) if given.sampling else [])
    found.warnings += _warn_gaps(given, groups, [own[0][1] for own in counted], ledger.codebook.subject)
    variants, obstacles = {"": counted}, None
    if len(sources) == 1 and (mappers := list_mappers(sources)):
        corrected = [_correct_groups(scope, mappers[0], each, groups, found.warnings) for each in choices]
        if (obstacles := corrected[0][1]) is not None:  # a field's labels are coded together, so it holds for all
            by_group = zip(*(estimators for estimators, _ in corrected), strict=True)
            variants = {"": [[(each, None) for each in own] for own in by_group], MAPPER_ONLY: counted}
    for suffix, own in variants.items():
        table = [_list_rows(coded, quantities, suffix, g, each, target) for g, each in zip(groups, own, strict=True)]
        found.rows += [row for line in table for row in line]
        for index, quantity in enumerate(quantities if by else []):
            found.rows += _summarise_groups(quantity, suffix, [line[index] for line in table[1:]], sets, scope.design)
    if by and (fewest := min([len(groups) - 1, *(int(each.sum()) for each in sets.values())])) < FEW_CASES:
        found.warnings.append(
            f"Figures across groups rest on as few as {fewest}, so their intervals may be too narrow."
        )

    source = ",".join(sources)
    results = found.mark(field=coded.key, source=source, mixture=len(sources) > 1, seed=scope.design.seed)
    kind = "" if obstacles is None else ", corrected for its errors" + " where a group allows it" * bool(obstacles)
    title = f"Mix of {coded.key}, labelled by {source}{' (a mixture)' if len(sources) > 1 else kind}"
    names, finished = [str(group.place.group) for group in groups[1:]], scope.finish(results, title, [coded], by)
    return Mix(**vars(finished), field=coded, quantities=quantities, groups=names, sets=list(sets), obstacles=obstacles)


def _list_quantities(field: Mixed, target: Floats | None, silent: bool) -> list[Quantity]:
    shares = [
        Quantity(field.title_of(code), code, None if target is None else float(target[index]))
        for index, code in enumerate((*field.codes, NO_ANSWER))
        if code != NO_ANSWER or silent or (target is not None and target[index])
    ]
    return shares if target is None else [Quantity("Overlap"), *shares]


def _count_group(own: Labelling) -> _Counted:
    weighting = own.weigh()
    if not (used := weighting.chosen & (own.labels >= 0)).any():
        return "Nothing in the group has a label.", weighting.basis
    return _count_labels(own.labels[used], weighting.design.take(used)), weighting.basis


def _count_labels(labels: Ints, design: Design) -> Estimator:
    _, labels, design = design.extend(labels)
    return partial(estimate, observations=Observations(labels, design=design))


def _warn_gaps(given: Labelling, groups: list[Group], bases: list[Basis | None], subject: str) -> list[str]:
    if not (missing := int((given.labels[groups[0].rows] < 0).sum())):
        return []
    start = f"There is no label for {missing:,} of {count_of(len(groups[0].rows), subject)}."
    if not given.sampling:
        return [f"{start} Uncorrected shares are of the others, and may not hold for the whole."]
    warnings = [f"{start} The shares are design-weighted, from the random sample."] * ("sample" in bases)
    for basis in SHORT:
        if names := [g.place.group or f"all {subject}s" for g, own in zip(groups, bases, strict=True) if own == basis]:
            limit = f"The shares of {list_some(names)} are only of what is labelled, and may not hold for the whole: "
            warnings.append(Message(limit, given.sampling.explain(basis), "."))
    return warnings


def _correct_groups(
    scope: Scope, mapper: Rater, field: ChoiceField, groups: list[Group], warnings: list[str]
) -> tuple[list[Estimator | str], dict[str, list[str]] | None]:
    """Each group's estimator or obstacle, and the groups by obstacle, which is None if all have one."""
    evidence, title = gather_evidence(scope, mapper, shares_of=field), scope.ledger.title(mapper)
    strata = np.where(evidence.mapper < 0, CERTAIN, evidence.strata)
    form = {"mapper": title, "number": "200", "amount": "size"}
    draw = scope.suggest_step(
        "rounds", "the Rounds page", "sample", "ROUND", "--size", "200", "--mapper", title, **form
    )
    undrawn = not evidence.drawn.any() and Message(
        "People have not coded a random sample. Draw one ", BY_WAY_OF, draw, "."
    )
    corrected: list[Estimator | str] = []
    obstacles: dict[str, list[str]] = {}
    noisy, subject = [], scope.ledger.codebook.subject
    for group in groups:
        name, final = group.place.group or f"all {subject}s", evidence.final[group.rows]
        if (final >= 0).all():
            corrected.append(_count_labels(final, scope.read_final_design(field).take(group.rows)))
            continue
        within = np.zeros(len(strata), bool)
        within[group.rows] = True
        # The weights of a group's items depend on the whole of their strata.
        related = np.flatnonzero(within | np.isin(strata, strata[within & (strata != CERTAIN)]))
        own = replace(evidence, scored=within).take(related).set_apart()
        if obstacle := undrawn or _explain_shortfall(own, subject):
            obstacles.setdefault(obstacle, []).append(name)
        elif evidence.drawn[group.rows].sum() < FEW_CASES:
            noisy.append(name)
        corrected.append(obstacle or partial(estimate_corrected, sample=own.sample))
    if all(isinstance(each, str) for each in corrected):
        warnings.append(
            Message("These are the mapper's own labels, not corrected for its errors. ", next(iter(obstacles)))
        )
        return [], None
    warnings += scope.read_sample(field).notices
    warnings += [Message(f"Not corrected: {list_some(names)}. ", why) for why, names in obstacles.items()]
    if noisy:
        warnings.append(
            f"The correction of {list_some(noisy)} rests on fewer than {FEW_CASES} sampled {subject}s each, so it can "
            "be noisier than the mapper's own figure. Noise lowers an overlap, and so the median of overlaps."
        )
    return corrected, obstacles


def _explain_shortfall(own: Evidence, subject: str) -> str | None:
    lack = own.find_shortfall()
    if lack.waiting:
        return f"The round is unfinished: coding is still due on {count_of(lack.waiting, subject)}. Finish it."
    if len(own.disputes):  # an overlap has no bounds to fall back on
        return f"The sample has {count_of(len(own.disputes), 'open dispute')} on this field. Adjudicate first."
    if missing := lack.failed + lack.unmapped:
        return f"Neither the mapper nor people labelled {count_of(missing, subject)}. Map or code what is missing."
    if lack.thin:
        return f"A stratum has fewer than {MINIMUM} sampled {subject}s. Top up the round."
    how = Option("with --by or --where", "stratified by this attribute")
    return (
        Message(f"Fewer than {MINIMUM} of the group's {subject}s were sampled. Top up the round, ", how, ".")
        if lack
        else None
    )


def _list_rows(
    field: Mixed,
    quantities: Sequence[Quantity],
    suffix: str,
    group: Group,
    counted: Sequence[_Counted],
    target: Floats | None,
) -> list[Row]:
    """A multiple field is counted label by label, each as no or yes."""
    estimator, basis = counted[0]
    if isinstance(estimator, str):
        estimates = [Estimate(None, reason=estimator)] * len(quantities)
    elif isinstance(field, MultipleField):
        estimates = [cast(Estimator, each)([label_share([1])])[0] for each, _ in counted]
        estimates += estimator([label_share([field.binary(0).no_answer])])
    else:
        estimates = estimator([label_share([label]) for label in range(len(field.outcomes))])
        estimates = estimates if target is None else [measure_overlap(estimates, estimator, target), *estimates]
    total = len(group.rows)
    return [
        make_estimate(
            group.place, each.make_key(suffix), each.title, found, total=total, complete=found.n == total, basis=basis
        )
        for each, found in zip(quantities, estimates, strict=False)
    ]


def _read_sets(scope: Scope, groups: Sequence[Group], names: Sequence[str]) -> dict[str, Bools]:
    """Which groups each of two sets holds. One set alone is compared with the rest."""
    if names and not groups:
        raise Refusal(
            "Sets are made of groups. Say what to group by, ", Option("with --by ATTRIBUTE", "under “By”"), "."
        )
    if len(names) > 2 or len(set(names)) < len(names):
        raise Refusal("Compare two different sets of groups, or one with the rest.")
    sets = {name: _read_set(scope, groups, name) for name in names}
    if len(names) == 1:
        sets[f"not {names[0]}"] = ~sets[names[0]]
    if empty := [name for name, members in sets.items() if not members.any()]:
        raise Refusal(f"No group is in the set {empty[0]!r}, so there is nothing to compare. Choose another.")
    return sets


def _read_set(scope: Scope, groups: Sequence[Group], name: str) -> Bools:
    attribute, equals, value = name.partition("=")
    column = scope.ledger.responses.column(attribute)
    value = column.require(value, f"item has {attribute} =") if equals else ""
    if not equals and (odd := [text for text in column.present() if fold_label(text) not in _YES | _NO]):
        raise Refusal(f"{attribute!r} is not a yes-or-no attribute. Name a value, as in {attribute}={odd[0][:80]}.")
    inside = np.array([text == value if equals else fold_label(text) in _YES for text in column.names])[column.codes]
    for group in groups:
        if inside[group.rows].any() != inside[group.rows].all():
            raise Refusal(
                f"Only some items of {group.place.group!r} are in {name!r}. "
                "A set holds whole groups, so use an attribute that is the same throughout each."
            )
    return np.array([inside[group.rows[0]] for group in groups])


def _summarise_groups(
    quantity: Quantity, suffix: str, figures: Sequence[Row], sets: dict[str, Bools], design: Design
) -> list[Row]:
    """`figures` has the quantity for each group. Leaving out a group without one could move a median, so none is."""
    values, rows = np.array([row.value for row in figures], float), []

    def make_row(name: str | None, part: str, words: str, found: Estimate) -> Row:
        return make_estimate(
            Place(group=name), quantity.make_key(f"_{part}{suffix}"), f"{quantity.title}, {words}", found
        )

    def explain_gaps(members: Bools) -> Estimate | None:
        gaps, count = int(np.isnan(values[members]).sum()), int(members.sum())
        return Estimate(None, n=count, reason=f"No figure for {gaps:,} of the {count:,} groups.") if gaps else None

    for name, members in [(None, np.ones(len(values), bool)), *sets.items()]:
        gap = explain_gaps(members)
        quartiles = [gap] * 3 if gap else measure_quartiles(values[members], design)
        rows += [make_row(name, *part, each) for part, each in zip(_QUARTILES.items(), quartiles, strict=True)]
    if sets:
        (name, first), (other, second) = sets.items()
        difference = explain_gaps(first | second) or compare_medians(values, first, second, design)
        row = make_row(name, "difference", f"median of {name} minus median of {other}", difference)
        rows.append(row.amend(versus=other, unit="points"))
    return rows
