"""Which ratings count after the codebook has changed, as queries. `annotation.labels.Ledger` has them as arrays."""

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast, Coalesce
from django.db.models.lookups import In

from annotation.models import Rating, Response, Standing, Study

_WITHDRAWAL = Q(values={})


def is_whole(study: Study) -> Q:
    """Matches a rating whose version asked every field that now applies to its response."""
    pooling = study.pooling
    whole = Q(version__in=(versions := pooling.whole_versions))
    if len(versions) == len(study.history):
        return whole
    for version in study.history:
        if (gaps := pooling.find_gaps(version.pk)) and all(gaps):
            left_open = Response.everything.filter(_match_any(gaps), pk=OuterRef("response_id"))
            whole |= Q(~Exists(left_open), version=version.pk)
    # A withdrawal holds under any codes, though it is not itself matched.
    return Q(whole, ~Exists(_select_later().filter(_WITHDRAWAL).exclude(version__in=versions)))


def is_current(study: Study) -> Q:
    """Matches a rater's latest whole rating of a response, or else their latest that counts for some field."""
    given, later, pooling = Q(standing=Standing.INDEPENDENT) & ~_WITHDRAWAL, _select_later(), study.pooling
    whole = given & is_whole(study)
    current = Q(whole, ~Exists(later.filter(whole | _WITHDRAWAL)))
    if (versions := pooling.counted_versions) != pooling.whole_versions:
        counted = Q(version__in=versions)
        better = _select_own().filter(whole, ~Exists(later.filter(_WITHDRAWAL)))
        current |= Q(given, counted, ~Exists(later.filter(counted | _WITHDRAWAL)), ~Exists(better))
    return current


def _select_own() -> QuerySet[Rating]:
    return Rating.objects.filter(response=OuterRef("response"), rater=OuterRef("rater"), standing=Standing.INDEPENDENT)


def _select_later() -> QuerySet[Rating]:
    return _select_own().filter(pk__gt=OuterRef("pk"))


def _match_any(conditions: list[dict[str, tuple[str, ...]]]) -> Q:
    matches = Q()
    for only in conditions:
        matches |= Q(*(In(_read_attribute(name), values) for name, values in only.items()))
    return matches


def _read_attribute(name: str) -> Coalesce:
    return Coalesce(*(Cast(KeyTextTransform(name, own), TextField()) for own in ("attributes", "item__attributes")))
