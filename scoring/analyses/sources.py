"""Whose labels an analysis reads: the raters that were named, or the mapper that a study would use."""

from collections.abc import Sequence

import numpy as np

from annotation.codebook import Field, RubricScore
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Rater
from annotation.names import FINAL, pick_rater
from scoring.figures.rows import list_some

Sources = dict[str, Rater | None]
"""Raters by their full titles, with None for final labels."""


def pick_sources(ledger: Ledger, names: Sequence[str]) -> Sources:
    sources: Sources = {}
    for name in names:
        rater = None if name == FINAL else pick_rater(ledger.raters, name)
        title = ledger.title(rater) if rater else FINAL
        if title in sources:
            raise Refusal(f"{title!r} is named twice. Name each rater once.")
        sources[title] = rater
    return sources


def list_mappers(sources: Sources) -> list[Rater]:
    return [rater for rater in sources.values() if rater and rater.kind == Rater.Kind.MAPPER]


def name_raters(ledger: Ledger) -> str:
    names = [f"{ledger.title(rater)} ({rater.kind})" for rater in (*ledger.coders, *ledger.mappers)]
    return f"The study's raters: {list_some(names, 40)}." if names else "The study has no raters yet."


def find_mappers(ledger: Ledger, mappers: Sequence[Rater], fields: Sequence[Field]) -> list[str]:
    """The titles of those that were asked about any of the fields."""
    fields = [part for f in fields for part in (ledger.criteria.used if isinstance(f, RubricScore) else [f])]
    return [ledger.title(mappers[index]) for index in np.unique(ledger.sparse_labels(fields, mappers).raters)]


def find_fields(ledger: Ledger, mapper: Rater) -> list[Field]:
    """Those that the mapper was asked about; until it is asked about any, the scored one."""
    fields = ledger.codebook.fields
    return [fields[index] for index in np.unique(ledger.sparse_labels(fields, [mapper]).fields)] or [fields[0]]


def list_readers(ledger: Ledger, field: Field) -> list[Rater]:
    """The mappers, without any whose job is other fields, as a judge of criteria gives no verdicts."""
    asked = find_mappers(ledger, ledger.mappers, [field])
    others = [mapper for mapper in ledger.mappers if ledger.title(mapper) not in asked]
    busy = find_mappers(ledger, others, ledger.codebook.fields) if others else []
    return [mapper for mapper in ledger.mappers if ledger.title(mapper) not in busy]


def find_audited_mapper(ledger: Ledger) -> Rater | None:
    """The one that the newest audit was stratified by."""
    pinned = {f"{mapper.name}@{mapper.version}": mapper for mapper in ledger.mappers}
    names = [draw.get("mapper") for round in ledger.rounds if not round.tuning for draw in round.draws]
    return next((pinned[name] for name in reversed(names) if name in pinned), None)


def name_usual_mapper(ledger: Ledger, field: Field | None = None) -> str:
    """The one that a page shows before the reader chooses: if any does, one that labels the field, by default the
    scored one. The study must have a mapper."""
    audited = find_audited_mapper(ledger)
    newest = {mapper.name: mapper for mapper in sorted(ledger.mappers, key=lambda mapper: mapper.version)}
    mappers = sorted(ledger.mappers, key=lambda mapper: (mapper != audited, mapper != newest[mapper.name]))
    return next(iter(find_mappers(ledger, mappers, [field or ledger.codebook.primary])), ledger.title(mappers[0]))


def name_usual_among(ledger: Ledger, titles: Sequence[str], field: Field | None = None) -> str:
    """The usual mapper if it is one of these, else the last of them."""
    return usual if (usual := name_usual_mapper(ledger, field)) in titles else titles[-1]
