"""Which versions' labels count under one version of a codebook. Every page, figure and import asks this."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Protocol

from annotation.codebook.fields import Field
from annotation.codebook.schema import Codebook

FieldCodes = tuple[str, frozenset[str]]
"""A field's key, and its codes."""
Step = tuple[frozenset[FieldCodes], frozenset[FieldCodes]]


class Version(Protocol):
    @property
    def pk(self) -> int: ...
    @property
    def number(self) -> int: ...
    @property
    def keeps_labels(self) -> bool: ...
    @property
    def codebook(self) -> Codebook: ...


class Pooling:
    """Labels count for a field if they were given under its codes, or under fewer that a lead added to, keeping them.

    This goes by codes and not by version, so kept work counts whenever those codes return.
    Where the same labels were added twice, the later choice stands. Versions are given as their ids.
    """

    def __init__(self, history: Sequence[Version], present: Version) -> None:
        self._history, self._codebook = history, present.codebook
        earlier = [version for version in history if version.number < present.number]
        steps = {_name_step(a.codebook, b.codebook): b.keeps_labels for a, b in pairwise([*earlier, present])}
        self._kept_steps = {step for step, kept in steps.items() if kept}
        self._grown_from: dict[FieldCodes, set[FieldCodes]] = defaultdict(set)
        for before, after in self._kept_steps:
            fewer = dict(before)
            for key, codes in after:
                if key in fewer and fewer[key] < codes:
                    self._grown_from[key, codes].add((key, fewer[key]))

    @cached_property
    def _offered(self) -> dict[str, dict[int, frozenset[str]]]:
        """By field key: the versions that count, and the codes that each offered."""
        offered = {}
        for field in self._codebook.fields:
            accepted = frontier = {(field.key, frozenset(field.domain))}
            while frontier := {fewer for codes in frontier for fewer in self._grown_from[codes]} - accepted:
                accepted = accepted | frontier
            offered[field.key] = {
                version.pk: frozenset(own.domain)
                for version in self._history
                if (own := version.codebook.find_field(field.key)) and (own.key, frozenset(own.domain)) in accepted
            }
        return offered

    def versions(self, field: Field) -> list[int]:
        """Those whose labels count for the field."""
        return list(self._offered[field.key])

    def keys(self, version: int) -> set[str]:
        """The fields for which that version's labels count."""
        return {key for key, versions in self._offered.items() if version in versions}

    def find_gaps(self, version: int) -> list[dict[str, tuple[str, ...]]]:
        """The `only` of each field that an answer under that version leaves open, once each."""
        keys = self.keys(version)
        return list({repr(f.only): f.only for f in self._codebook.fields if f.key not in keys}.values())

    @property
    def whole_versions(self) -> list[int]:
        """Those that count for every field."""
        return [version.pk for version in self._history if not self.find_gaps(version.pk)]

    @property
    def counted_versions(self) -> list[int]:
        """Those that count for some field."""
        return [version.pk for version in self._history if self.keys(version.pk)]

    def find_unoffered(self, field: Field) -> dict[int, list[str]]:
        """The versions whose labels were kept, each with the codes that its raters could not choose."""
        return {
            version: lacked
            for version, codes in self._offered[field.key].items()
            if (lacked := [code for code in field.domain if code not in codes])
        }

    def was_kept_from(self, earlier: Codebook) -> bool:
        """Whether a lead went from those codes to these, and chose to keep the work."""
        return _name_step(earlier, self._codebook) in self._kept_steps


def _name_step(before: Codebook, after: Codebook) -> Step:
    first, second = (
        frozenset((field.key, frozenset(field.domain)) for field in each.fields) for each in (before, after)
    )
    return first, second
