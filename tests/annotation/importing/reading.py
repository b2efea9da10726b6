"""Reads back what an import stored."""

from annotation.importing.findings import describe_counts
from annotation.labels import FAILED, MISSING, Ledger
from annotation.models import Decision, Fill, Import, Item, Pick, Rater, Rating, Response, Round


def labels_of(study, source, key=None):
    ledger = Ledger(study)
    field = ledger.codebook.field(key) if key else ledger.codebook.primary
    words = {MISSING: None, FAILED: "failed"}
    return [words[label] if label < 0 else field.decode(label) for label in ledger.source(source, field)]


def responses(*columns):
    return list(Response.objects.order_by("id").values_list(*columns, flat=len(columns) == 1))


def count_rows():
    """Hidden rows too."""
    tagged = [model.everything.count() for model in (Item, Response, Rater, Rating, Decision, Round)]
    return [*tagged, Import.objects.count(), Fill.objects.count(), Pick.objects.count()]


def said(summary):
    return "\n".join([*describe_counts(summary.counts), *summary.notices])
