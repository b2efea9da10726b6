"""Worked examples: responses of a tuning round, shown to an LLM mapper with their final labels."""

from annotation.labels import Ledger
from annotation.labels.columns import Mask
from annotation.models import Rater
from mapping.mappers.versions import pin
from mapping.models import Example, Mapper


def find_examples(ledger: Ledger, *raters: Rater | None) -> Mask:
    """The responses whose final labels any of these raters was shown. A panel answers for its members."""
    known, reached = {pin(rater): rater.pk for rater in ledger.mappers}, set[int]()
    fresh = {rater.pk for rater in raters if rater and rater.kind == Rater.Kind.MAPPER}
    while fresh:
        reached |= fresh
        panels = Mapper.objects.filter(rater__in=fresh, kind=Mapper.Kind.PANEL)
        fresh = {known[name] for panel in panels for name in panel.parameters["members"] if name in known} - reached
    return ledger.responses.mask_of(
        Example.objects.filter(mapper__rater__in=reached).values_list("response", flat=True)
    )
