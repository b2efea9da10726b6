"""How well coders agreed with each other, and each mapper with them, in the sentences of a paper."""

from annotation.text import count_of, join_words
from scoring.analyses.units import CRITERIA
from scoring.display.table import write_change, write_figure, write_p
from scoring.figures.rows import POOLED, Figures
from scoring.report.analyses import Analyses
from scoring.report.findings import go_through, spell


def describe_reliability(analyses: Analyses) -> list[list[str]]:
    return [_describe_coders(analyses), *(_describe_audit(analyses, title) for title in analyses.titles)]


def lead_with_weights(figures: Figures) -> Figures:
    weighted = figures.under("weighted")
    return weighted if (raw := weighted.find("agreement")) and raw.value is not None else figures


def _describe_agreement(who: str, figures: Figures, noun: str) -> list[str]:
    raw, chance = figures["agreement"], figures.find("cohen_kappa") or figures["alpha"]
    kind = "Design-weighted agreement" if "weighted" in figures.prefix else "Raw agreement"
    others = [
        f"{title} {spell(row)}"
        for title, row in (
            ("Cohen’s kappa" if chance.key.name == "cohen_kappa" else "Krippendorff’s alpha", chance),
            ("Gwet’s AC1", figures["ac1"]),
        )
        if row.value is not None
    ]
    size = count_of(raw.n, noun) + f" in {count_of(raw.cases or 0, 'case')}" * (0 < (raw.cases or 0) < raw.n)
    sentences = [f"{kind} {who} was {spell(raw)} over {size}{', with ' * bool(others)}{join_words(others)}."]
    if len(bounds := figures.find_bounds(raw)) == 2:
        sentences.append(
            f"That leaves out {count_of(bounds[0].n - raw.n, 'open dispute')}; depending on the decisions, "
            f"agreement is from {' to '.join(map(write_figure, bounds))}."
        )
    return sentences


def _describe_fields(fields: dict[str, Figures]) -> list[str]:
    named = [(key, own["agreement"]) for key, own in fields.items()]
    sentences = go_through(f"Over {count_of(len(fields), 'field')}, agreement", named, "on")
    if disputes := sum(row.open_disputes or 0 for _, row in named):
        sentences.append(
            f"These figures leave out {count_of(disputes, 'open dispute')} on those fields, so they may flatter the "
            "mapper."
        )
    return sentences


def _describe_coders(analyses: Analyses) -> list[str]:
    fields, key = {k: lead_with_weights(own) for k, own in analyses.between_coders.items()}, analyses.scope.field.key
    several = len(analyses.ledger.codebook.fields) > 1
    sentences = (
        _describe_agreement("between coders" + f" on {key}" * several, fields[key], analyses.noun)
        if key in fields
        else []
    )
    return sentences + (_describe_fields(fields) if len(fields) > 1 else [])


def _describe_audit(analyses: Analyses, title: str) -> list[str]:
    audit, name, places = analyses.audits[title], analyses.cite(title), analyses.check(title)
    who, fields = f"between {name} and people’s final labels", analyses.checked_fields.get(title, {})
    if POOLED not in places and not fields:
        return [f"There was no check of {name} against people’s final labels."]
    if title not in analyses.scorers:
        for results in list(analyses.measures.values())[:1]:
            pooled = results.by_field().get(CRITERIA, {}).get(POOLED)
            if pooled and (own := pooled.under(CRITERIA, "mapper", title)).find("agreement") and own["agreement"].n:
                return _describe_agreement(f"{who} on the criteria", own, "grade") + _describe_fields(fields)
        return [f"People’s final labels served to check {name}.", *_describe_fields(fields)]
    if POOLED not in places:
        return _describe_fields(fields)
    on = f" on {audit.sample.field.key}" * (len(analyses.ledger.codebook.fields) > 1)
    sentences, pooled = _describe_agreement(who + on, places[POOLED], analyses.noun), audit.results.by_place()[POOLED]
    if gap := audit.gap:
        sentences += go_through(
            "By system, it", ((place.name, own["agreement"]) for place, own in places.items() if place.system)
        )
        disputed = bool(pooled["system_gap"].open_disputes)
        shown = gap.sure.low > 0 or (gap.p <= 0.05 and not disputed)
        found = "differed between systems" if shown else "was not shown to differ between systems"
        basis = f"permutation test, {write_p(gap.p)}"
        if disputed or shown != (gap.p <= 0.05):
            ends = " to ".join(write_change(end, "points") for end in (gap.sure.low, gap.sure.high))
            basis = f"largest gap {ends} points{', however the open disputes are decided' * disputed}"
        sentences.append(f"The mapper’s error rate {found} ({basis}).")
    coder, mapper = (places[POOLED].find(f"held_out_{side}") for side in ("coder", "mapper"))
    if coder and mapper and coder.value is not None:
        sentences.append(
            f"Where the other coders agreed, a held-out coder matched them in {spell(coder)} of comparisons, "
            f"and the mapper in {spell(mapper)}{', design-weighted' * bool(audit.sample.weighted)}."
        )
    if (test := audit.coders.alt_test).contests:
        rate = pooled["alt_test_winning_rate"]
        won = (
            f"which {'pools the systems and ' * bool(gap)}{'showed' if rate.numerator else 'did not show'} it to be "
            f"within ε = {audit.coders.epsilon} of, or ahead of, {rate.numerator or 'any'} of the "
            f"{count_of(len(test.contests), 'coder')}"
        )
        few = "; the test is meant for three coders or more" * (len(test.contests) < 3)
        sentences.append(
            f"The mapper {'passed' if test.passed else 'failed'} the alternative annotator test, {won}{few}."
        )
    return sentences + (_describe_fields(fields) if len(fields) > 1 else [])
