"""What a mapper got wrong in tuning rounds: the responses from which a lead picks worked examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from annotation.blinding import ShownPanel, blind
from annotation.codebook.rubric import name_criterion
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.labels.ratings import encode_labels
from annotation.models import Rater, Response
from annotation.storage.bulk import in_batches
from annotation.text import count_of, join_words
from mapping.mappers.examples import MARK_A_ROUND, read_finals
from mapping.mappers.orders import read_reasons
from mapping.mappers.results import select_responses
from mapping.models import Example


@dataclass(frozen=True)
class Mistake:
    """`final` and `given` are codes by field key: where they differ, or else for the first field.

    `criteria` gives the text of those keys that stand for the item's own criteria. A pair has `sides`, A and then B,
    in place of a `response`.
    """

    handle: str
    item: str
    system: str
    condition: str
    repeat: str
    example: bool
    final: dict[str, str]
    given: dict[str, str]
    rationale: str
    prompt: str
    response: str
    panels: list[ShownPanel]
    criteria: dict[str, str]
    sides: list[str]


class Mistakes:
    """`rows` are the mapper's examples, then the other responses with text where it differs from a final label.

    Where it gives numbers, those furthest off come first.
    """

    def __init__(self, ledger: Ledger, rater: Rater, round_name: str = "") -> None:
        self._ledger, self._rater, responses, fields = ledger, rater, ledger.responses, ledger.codebook.fields
        self.rounds = [ledger.round(round_name)] if round_name else [each for each in ledger.rounds if each.tuning]
        if not (self.rounds and self.rounds[0].tuning):
            cause = f"{round_name} is not a tuning round" if round_name else "This study has no tuning round"
            raise Refusal(f"{cause}, and worked examples come only from one. First ", MARK_A_ROUND)
        readable = (select_responses(ledger.study, each.name).values_list("id", flat=True) for each in self.rounds)
        self._examples = responses.mask_of(
            Example.objects.filter(mapper__rater=rater).values_list("response", flat=True)
        )
        within = responses.mask_of(pk for ids in readable for pk in ids) | self._examples
        self._finals, self._given = read_finals(ledger, within), dict[int, dict[str, str]]()
        labels = ledger.sparse_labels(fields, [rater])
        for entry in np.flatnonzero(within[labels.rows] & (labels.values >= 0)).tolist():
            field = fields[labels.fields[entry]]
            self._given.setdefault(int(labels.rows[entry]), {})[field.key] = field.decode(labels.values[entry])
        compared = [row for row in sorted(self._given.keys() & self._finals.keys()) if not self._examples[row]]
        wrong = sorted(filter(self._list_differing, compared), key=self._measure_error, reverse=True)
        self.compared, self.wrong, self.rows = (
            len(compared),
            len(wrong),
            np.flatnonzero(self._examples).tolist() + wrong,
        )

    @property
    def summary(self) -> str:
        besides = ", apart from its worked examples" * bool(self._examples.any())
        verb = "differs from people" if any(f.averages for f in self._ledger.codebook.fields) else "is wrong"
        verb = "has a wrong grade" if self._ledger.codebook.primary.derived else verb
        return (
            f"{self._ledger.title(self._rater)} {verb} on {self.wrong:,} of the "
            f"{count_of(self.compared, self._ledger.codebook.subject)} that it and people labelled in "
            f"{join_words([each.name for each in self.rounds])}{besides}."
        )

    def read(self, rows: Sequence[int]) -> list[Mistake]:
        return [mistake for batch in in_batches(rows, 500) for mistake in self._read(list(batch))]

    def _read(self, rows: list[int]) -> Iterator[Mistake]:
        ledger, responses = self._ledger, self._ledger.responses
        ids, ratings = responses.ids[rows].tolist(), ledger.rating_ids(self._rater)[rows].tolist()
        views, handles = blind(ledger.study, ids), dict(Response.objects.filter(id__in=ids).values_list("id", "handle"))
        reasons = read_reasons(ratings)
        for row, pk, rating in zip(rows, ids, ratings, strict=True):
            keys = self._list_differing(row) or [ledger.codebook.fields[0].key]
            texts = {name_criterion(position): text for position, text in enumerate(views[pk].criteria, 1)}
            final, given = (
                {key: side[row][key] for key in keys if key in side.get(row, ())}
                for side in (self._finals, self._given)
            )
            yield Mistake(
                handle=f"{handles[pk]:016x}",
                **{name: responses.column(name)[row] for name in ("item", "system", "condition", "repeat")},
                example=bool(self._examples[row]),
                final=final,
                given=given,
                rationale=reasons[rating]["rationale"] if rating in reasons else "",
                prompt=views[pk].prompt,
                response=views[pk].response,
                panels=list(views[pk].panels),
                criteria={key: texts[key] for key in keys if key in texts},
                sides=list(views[pk].sides),
            )

    def _list_differing(self, row: int) -> list[str]:
        finals, find = self._finals.get(row, {}), self._ledger.codebook.field
        return [key for key, code in self._given.get(row, {}).items() if find(key).differs(code, finals.get(key, code))]

    def _measure_error(self, row: int) -> float:
        """The largest among its numbers, as a share of the scale."""
        numbers = [field for field in map(self._ledger.codebook.field, self._list_differing(row)) if field.averages]
        sides = ([encode_labels(f, [side[row][f.key]]) for side in (self._finals, self._given)] for f in numbers)
        return max((float(field.distance(*pair)[0]) for field, pair in zip(numbers, sides, strict=True)), default=0)
