"""How well coders agreed with each other, and each mapper with them, in the sentences of a paper."""

from collections.abc import Collection

from annotation.codebook import Field, MultipleField, RubricScore
from annotation.text import count_of, join_words
from scoring.analyses.audit import Audit
from scoring.analyses.audit.bias import LONGER
from scoring.analyses.audit.effect import Effect
from scoring.analyses.audit.verdict import LENGTH_BIAS, POSITION_BIAS
from scoring.analyses.units import GRADE, AllCriteria
from scoring.display.table import write_change, write_figure, write_p
from scoring.figures.coefficients import about_label, find_lead
from scoring.figures.rows import POOLED, Figures, Row
from scoring.report.analyses import Analyses
from scoring.report.findings import LISTED, go_through, in_points, spell
from scoring.report.scored import read_check
from scoring.report.words import Words, name_field

_COMPANIONS = {
    "cohen_kappa": "Cohen’s kappa",
    "alpha": "Krippendorff’s alpha",
    "ac1": "Gwet’s AC1",
    "macro_f1": "a mean F1 over met and not met of",
    "alpha_interval": "Krippendorff’s interval alpha",
    "pearson": "Pearson’s r",
    "spearman": "Spearman’s rho",
    "mae": "a mean absolute error of",
}


def describe_reliability(analyses: Analyses) -> list[list[str]]:
    return [
        _describe_coders(analyses),
        *(
            paragraph
            for title in analyses.titles
            for paragraph in (*_describe_mapper(analyses, title), *_describe_judge(analyses, title))
        ),
    ]


def lead_with_weights(figures: Figures) -> Figures:
    weighted = figures.under("weighted")
    return weighted if (lead := find_lead(weighted)) and lead.value is not None else figures


def show(field: Field, row: Row) -> Row:
    """A rubric's score is a share wherever the report gives it, so its signed errors are in points."""
    if not isinstance(field, RubricScore) or row.unit != "number":
        return row
    return row.amend(unit="points" if row.key.name in ("mean_error", "held_out_difference", "system_gap") else "share")


def _name_subject(analyses: Analyses, field: Field) -> str:
    if isinstance(field, MultipleField):
        return " on the whole set of labels" + f" of {field.key}" * analyses.several
    return f" on {name_field(field)}" * (analyses.several or field.derived or isinstance(field, AllCriteria))


def describe_agreement(
    analyses: Analyses, who: str, field: Field, figures: Figures, companions: Collection[str] = _COMPANIONS
) -> list[str]:
    if not (lead := find_lead(figures)):
        return []
    weighted, noun = "weighted" in figures.prefix, GRADE if isinstance(field, AllCriteria) else analyses.noun
    kinds = (
        ("The ICC(2,1)", "The design-weighted ICC(2,1)")
        if field.averages
        else ("Raw agreement", "Design-weighted agreement")
    )
    others = [
        f"{title} {spell(show(field, row))}"
        for name, title in _COMPANIONS.items()
        if name in companions and (row := figures.find(name)) and row.value is not None
        if name != "alpha" or not figures.find("cohen_kappa")
    ]
    responses, cases = analyses.ledger.responses, lead.cases or 0
    clusters = f"in {count_of(cases, 'case')}"
    clusters = clusters if len(responses.case.names) < len(responses.item.names) else f"on {count_of(cases, 'item')}"
    size = count_of(lead.n, noun) + f" {clusters}" * (0 < cases < lead.n)
    start = f"{kinds[weighted]} {who}{_name_subject(analyses, field)} was {spell(lead)} over {size}"
    sentences = [f"{start}{', with ' * bool(others)}{join_words(others)}."]
    bounded, what = (figures.find("mae"), "the error") if field.averages else (lead, "agreement")
    if len(bounds := figures.find_bounds(bounded)) == 2:
        ends = " to ".join(write_figure(show(field, row)) for row in sorted(bounds, key=lambda row: row.value or 0))
        sentences.append(
            f"That leaves out {count_of(bounds[0].n - lead.n, 'open dispute')}; depending on the decisions, "
            f"{what} is from {ends}."
        )
    if isinstance(field, MultipleField) and companions is _COMPANIONS:
        name = "cohen_kappa" if figures.find("cohen_kappa") else "alpha"
        labels = ((f"“{label.title}”", figures.find(name, *about_label(label.code))) for label in field.labels)
        sentences += go_through(f"Label by label, {_COMPANIONS[name]}", ((label, row) for label, row in labels if row))
    return sentences


def _describe_fields(analyses: Analyses, fields: dict[str, Figures]) -> list[str]:
    if not set(fields) - set(analyses.behind):
        return []
    named = [(key, own["agreement"]) for key, own in fields.items()]
    sentences = go_through(f"Over {count_of(len(fields), 'field')}, agreement", named, "on")
    if disputes := sum(row.open_disputes or 0 for _, row in named):
        sentences.append(
            f"These figures leave out {count_of(disputes, 'open dispute')} on those fields, so they may flatter the "
            "mapper."
        )
    return sentences


def _describe_coders(analyses: Analyses) -> list[str]:
    fields = {key: lead_with_weights(own) for key, own in analyses.between_coders.items()}
    sentences = [
        sentence
        for key, field in analyses.behind.items()
        if key in fields
        for sentence in describe_agreement(analyses, "between coders", field, fields[key])
    ]
    labelled = analyses.keep_labelled(fields)
    return sentences + _describe_fields(analyses, labelled if len(labelled) > 1 else {})


def _describe_mapper(analyses: Analyses, title: str) -> list[list[str]]:
    """A paragraph for each field that the results rest on."""
    name, fields = analyses.cite(title), analyses.checked_fields.get(title, {})
    checked = [audit for audit in analyses.audits[title] if POOLED in read_check(audit)]
    if not checked and not fields:
        return [[f"There was no check of {name} against {Words.of(analyses.audits[title][0].sample.field).final}."]]
    paragraphs = [_describe_audit(analyses, audit) for audit in checked if analyses.is_told(audit)]
    if not paragraphs:
        opening = [f"People’s final labels served to check {name}."] * (title not in analyses.scorers)
        return [opening + _describe_fields(analyses, fields)]
    return [*paragraphs[:-1], paragraphs[-1] + _describe_fields(analyses, fields if len(fields) > 1 else {})]


def _describe_audit(analyses: Analyses, audit: Audit) -> list[str]:
    field, places, pooled = audit.sample.field, read_check(audit), audit.results.by_place()[POOLED]
    who = f"between {analyses.cite(audit.sample.title)} and {Words.of(field).final}"
    sentences = describe_agreement(analyses, who, field, places[POOLED])
    if audit.sample.sides and len(places) > 3:
        named = ((place.name, own["agreement"]) for place, own in places.items() if place.system)
        sentences += go_through("On each system’s pairs, it", named)
    if gap := audit.gap:
        key, what = ("mae", "the mean absolute error") if field.averages else ("agreement", "it")
        what = "agreement on the whole set" if isinstance(field, MultipleField) else what
        named = ((place.name, show(field, own[key])) for place, own in places.items() if place.system)
        sentences += go_through(f"By system, {what}", named)
        disputed = bool(pooled["system_gap"].open_disputes)
        shown = gap.sure.low > 0 or (gap.p <= 0.05 and not disputed)
        found = "differed between systems" if shown else "was not shown to differ between systems"
        basis, unit = f"permutation test, {write_p(gap.p)}", in_points(show(field, pooled["system_gap"])).unit
        if disputed or shown != (gap.p <= 0.05):
            ends = " to ".join(write_change(end, unit) for end in (gap.sure.low, gap.sure.high))
            ends += " points" * (unit == "points") + ", however the open disputes are decided" * disputed
            basis = f"largest gap {ends}"
        sentences.append(f"The mapper’s {'mean signed error' if field.averages else 'error rate'} {found} ({basis}).")
    sentences += _describe_win_rates(audit) if audit.sample.sides else _describe_effects(audit, places[POOLED], pooled)
    return sentences + _describe_rivals(audit, places[POOLED], pooled)


def _describe_effects(audit: Audit, lead: Figures, pooled: Figures) -> list[str]:
    """On the scores that need no gold."""
    field, sentences, systems = audit.sample.field, [], len(audit.gap.rates) if audit.gap else 0
    over = f"Over the {audit.sample.subject}s compared" + ", design-weighted" * bool(audit.sample.weighted)

    def find(effect: Effect, name: str) -> Row:
        row = lead.find(name, *effect.mean.about)
        assert row
        return show(field, row)

    effects = [effect for effect in audit.effects if effect.error.value is not None]
    if isinstance(field, MultipleField):
        moved = [(each.mean.name, row) for each in effects if (row := find(each, "mean_error")).side]
        parts = [f"{name} by {spell(row)}" for name, row in sorted(moved, key=lambda x: -abs(x[1].value or 0))]
        count = f"{len(parts) or 'none'} of the {len(effects)} labels"
        found = f"{over}, the interval for the mapper’s share less people’s excluded 0 for {count}"
        most = f"; {'most of all, ' * bool(parts[LISTED:])}it moved {join_words(parts[:LISTED])}" * bool(parts)
        return [f"{found}, with no adjustment for their number{most}."] * bool(effects)
    for effect in effects[:LISTED]:
        name = name_field(field) if isinstance(field, RubricScore) else effect.mean.name
        mapper, people = (write_figure(find(effect, side)) for side in ("mapper_mean", "people_mean"))
        sentences.append(
            f"{over}, {name} was {mapper} by the mapper and {people} by people, a difference of "
            f"{spell(find(effect, 'mean_error'), change=True)}."
        )
        if (tau := pooled.find("system_tau", *effect.mean.about)) and tau.value is not None and systems > 2:
            sentences.append(f"Between the two orders of the systems on those, Kendall’s tau-b was {spell(tau)}.")
    return sentences


def _describe_win_rates(audit: Audit) -> list[str]:
    over = "Over the pairs compared" + ", design-weighted" * bool(audit.sample.weighted)
    errors = {place.name: own["mean_error"] for place, own in read_check(audit).items() if place.system}
    sentences = go_through(f"{over}, a system’s win rate by the mapper less that by people", errors.items())
    if len(errors) > 2:
        sentences.append("These intervals are not adjusted for the number of systems.")
        if (tau := audit.results.by_place()[POOLED]["system_tau"]).value is not None:
            sentences.append(f"Between the two orders of the systems by those rates, Kendall’s tau-b was {spell(tau)}.")
    return sentences


def _describe_judge(analyses: Analyses, title: str) -> list[list[str]]:
    """A paragraph for each field of pairs. Most of it needs no final labels."""
    found = (
        describe_biases(audit, analyses.cite(title) + _name_subject(analyses, audit.sample.field))
        for audit in analyses.audits[title]
    )
    return list(filter(None, found))


def describe_biases(audit: Audit, name: str) -> list[str]:
    """Whether a judge of pairs followed their order or their length."""
    if not (biases := audit.biases):
        return []
    pooled, flaws, sentences = audit.results.by_place()[POOLED], audit.verdict.flaws, []
    if (swap := pooled["swap_consistency"]).value is not None:
        sentences.append(
            f"With the sides swapped, {name} gave the same verdict on {swap.numerator:,} of "
            f"{count_of(swap.n, 'pair')}, or {spell(swap)}."
        )
    if (first := pooled["first_position"]).value is not None:
        found = "which shows position bias" if POSITION_BIAS in flaws else "and position bias was not established"
        if biases.one_order:
            found = (
                f"but it judged {count_of(biases.one_order, 'pair')} in one order only, where position is confounded "
                "with which system is side A"
            )
        sentences.append(
            f"Of the {count_of(first.denominator or 0, 'verdict')} for a side by {name}, {spell(first)} went to the "
            f"one shown first, {found}."
        )
    if biases.length.error.value is not None:
        mapper, people, gap = (pooled.under(*audit.sample.lead.prefix)[key] for key in LONGER.keys)
        over = f"Over {count_of(gap.n, 'pair')} with texts of different lengths" + ", design-weighted" * bool(
            audit.sample.weighted
        )
        found = "which shows length bias" if LENGTH_BIAS in flaws else "and length bias was not established"
        disputes = ", and however the open disputes are decided" * bool(gap.open_disputes)
        found += f" (that takes the same result with ties counted as half{disputes})"
        sentences.append(
            f"{over}, {name} preferred the longer in {write_figure(mapper)} and people in {write_figure(people)}, "
            f"a difference of {spell(gap, change=True)}, {found}."
        )
    return sentences


def _describe_rivals(audit: Audit, lead: Figures, pooled: Figures) -> list[str]:
    """The mapper set beside the coders."""
    field, sentences, weighted = audit.sample.field, [], ", design-weighted" * bool(audit.sample.weighted)
    coder, mapper = (lead.find(f"held_out_{side}") for side in ("coder", "mapper"))
    if coder and mapper and coder.value is not None:
        theirs, its = (spell(show(field, row)) for row in (coder, mapper))
        sentences.append(
            f"A held-out coder was on average {theirs} from the other coders’ mean, and the mapper {its}{weighted}."
            if field.averages
            else f"Where the other coders agreed, a held-out coder matched them in {theirs} of comparisons, "
            f"and the mapper in {its}{weighted}."
        )
    if (test := audit.coders.alt_test).contests:
        rate = pooled["alt_test_winning_rate"]
        won = (
            f"which {'pools the systems and ' * bool(audit.gap)}{'showed' if rate.numerator else 'did not show'} it to "
            f"be within ε = {audit.coders.epsilon} of, or ahead of, {rate.numerator or 'any'} of the "
            f"{count_of(len(test.contests), 'coder')}"
        )
        few = "; the test is meant for three coders or more" * (len(test.contests) < 3)
        sentences.append(
            f"The mapper {'passed' if test.passed else 'failed'} the alternative annotator test, {won}{few}."
        )
    return sentences
