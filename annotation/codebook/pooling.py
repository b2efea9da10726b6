"""Which versions' labels count under one version of a codebook. Every page, figure and import asks this."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Protocol

from annotation.codebook.fields import Field
from annotation.codebook.rubric import is_composite
from annotation.codebook.schema import Codebook, Domain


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
        self._history, self.codebook = history, present.codebook
        earlier = [version for version in history if version.number < present.number]
        steps = {(a.codebook.domains, b.codebook.domains): b.keeps_labels for a, b in pairwise([*earlier, present])}
        self._kept_steps = {step for step, kept in steps.items() if kept}
        self._offered: dict[str, dict[int, frozenset[str]]] = {}

    @cached_property
    def _grown_from(self) -> dict[Domain, set[Domain]]:
        grown: dict[Domain, set[Domain]] = defaultdict(set)
        for before, after in self._kept_steps:
            fewer = dict(before - after)
            for key, codes in after - before:
                if key in fewer and fewer[key] < codes:
                    grown[key, codes].add((key, fewer[key]))
        return grown

    def _find_offered(self, key: str) -> dict[int, frozenset[str]]:
        """The versions that count for the field, and the codes that each offered."""
        if key not in self._offered:
            accepted = frontier = {(key, frozenset(self.codebook.field(key).domain))}
            while frontier := {fewer for codes in frontier for fewer in self._grown_from[codes]} - accepted:
                accepted = accepted | frontier
            self._offered[key] = {
                version.pk: frozenset(own.domain)
                for version in self._history
                if (own := version.codebook.find_field(key)) and (key, frozenset(own.domain)) in accepted
            }
        return self._offered[key]

    def _find_unpooled(self, version: int) -> set[str]:
        """The keys of the fields for which that version's labels do not count. Only changed fields are looked at."""
        own = next((each.codebook.domains for each in self._history if each.pk == version), frozenset[Domain]())
        changed = () if own is self.codebook.domains else self.codebook.domains - own
        return {key for key, _ in changed if version not in self._find_offered(key)}

    def versions(self, field: Field) -> list[int]:
        """Those whose labels count for the field."""
        if is_composite(field):  # each of its parts is read under its own versions
            return [v.pk for v in self._history if any(v.codebook.criteria) or v.pk in self.whole_versions]
        return list(self._find_offered(field.key))

    def keys(self, version: int) -> set[str]:
        """The fields for which that version's labels count."""
        return {field.key for field in self.codebook.fields} - self._find_unpooled(version)

    def find_gaps(self, version: int) -> list[dict[str, tuple[str, ...]]]:
        """The `only` of each field that an answer under that version leaves open, once each."""
        fields = map(self.codebook.field, sorted(self._find_unpooled(version)))
        return list({repr(field.only): field.only for field in fields}.values())

    @property
    def whole_versions(self) -> list[int]:
        """Those that count for every field."""
        return [version.pk for version in self._history if not self._find_unpooled(version.pk)]

    @property
    def counted_versions(self) -> list[int]:
        """Those that count for some field."""
        return [v.pk for v in self._history if len(self._find_unpooled(v.pk)) < len(self.codebook.fields)]

    def find_unoffered(self, field: Field) -> dict[int, list[str]]:
        """The versions whose labels were kept, each with the codes that its raters could not choose."""
        return {
            version: lacked
            for version, codes in ({} if field.derived else self._find_offered(field.key)).items()
            if (lacked := [code for code in field.domain if code not in codes])
        }

    def was_kept_from(self, earlier: Codebook) -> bool:
        """Whether a lead went from those codes to these, and chose to keep the work."""
        return (earlier.domains, self.codebook.domains) in self._kept_steps
