"""Reads the mix that groups are compared with: {FIELD: {LABEL: SHARE}}, or one field's {LABEL: SHARE}."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from annotation.codebook import ChoiceField, Codebook, Field, as_choice
from annotation.errors import Refusal, suggest
from scoring.stats.arrays import Floats

_MAX_BYTES = 1_000_000
_ROUNDING = 0.005
_SHAPE = '{"FIELD": {"LABEL": 0.25, "ANOTHER LABEL": 0.75}}'


@dataclass(frozen=True)
class Reference:
    name: str
    content: dict[str, Any]

    def read_shares(self, codebook: Codebook, field: Field) -> Floats:
        """By the field's outcomes. A label that is left out has none, and a grouping adds up its field's."""
        if not isinstance(field, ChoiceField):
            raise Refusal(f"An overlap needs shares that add up to 1, and {field.key!r} takes several labels at once.")
        if (grouping := codebook.grouping(field.key)) and not self._gives(field):
            coded = as_choice(codebook.field(grouping.field))
            return np.bincount(grouping.positions(coded), self.read_shares(codebook, coded)).astype(float)
        if not self._gives(field):
            hint = suggest(field.key, self.content) if self.content else ""
            raise Refusal(f"{self.name} gives no shares for {field.key!r}. It should look like {_SHAPE}. {hint}")
        return self._check_shares(self.content.get(field.key, self.content), field)

    def _gives(self, field: ChoiceField) -> bool:
        if field.key in self.content:
            return isinstance(self.content[field.key], dict)
        known = [label for label, share in self.content.items() if field.match(label) and not isinstance(share, dict)]
        return 2 * len(known) > len(self.content)

    def _check_shares(self, given: dict[str, Any], field: ChoiceField) -> Floats:
        shares: dict[str, float] = {}
        for label, share in given.items():
            if not (code := field.match(label)):
                hint = suggest(label, field.codes)
                raise Refusal(f"In {self.name}, {label[:80]!r} is not a label of {field.key!r}. {hint}")
            if code in shares:
                raise Refusal(f"{self.name} gives {code!r} twice. Keep one.")
            if type(share) not in (int, float) or not 0 <= share <= 1:
                raise Refusal(
                    f"In {self.name}, the share of {code!r} is {str(share)[:40]!r}. "
                    "Give a number from 0 to 1, not a count or a percentage."
                )
            shares[code] = share
        if abs((total := sum(shares.values())) - 1) > _ROUNDING:
            raise Refusal(f"In {self.name}, the shares of {field.key!r} add up to {total:.4g}. Make them add up to 1.")
        return np.array([shares.get(code, 0) for code in field.outcomes], float)


def load_reference(path: Path) -> Reference:
    try:
        with path.open("rb") as file:
            return decode_reference(file, path.name)
    except OSError as error:
        raise Refusal(f"Cannot read the reference {path}: {error.strerror}.") from error


def decode_reference(file: IO[bytes], name: str) -> Reference:
    if len(data := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
        raise Refusal(f"{name} is over 1 MB, so it is not a reference mix. Give a JSON file like {_SHAPE}.")
    try:
        content = json.loads(data, object_pairs_hook=_refuse_repeats)
        json.dumps(content, ensure_ascii=False).encode()  # half a character could not be shown
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{name} cannot be read as JSON: {error}. It should look like {_SHAPE}.") from error
    if not isinstance(content, dict):
        raise Refusal(f"{name} is not a reference mix. It should look like {_SHAPE}.")
    return Reference(name, content)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{key[:80]!r} appears twice")
        found[key] = value
    return found
