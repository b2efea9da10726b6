"""The items of each case, and the order that they come in."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from django.db.models import Count

from annotation.codebook import ChoiceField
from annotation.errors import NotFound, Refusal
from annotation.labels import Ledger
from annotation.labels.columns import Column
from annotation.models import Item, Study
from annotation.models.data import read_attribute
from scoring.stats.arrays import number_rows
from scoring.stats.courses import Script

TURN_ATTRIBUTES = ("round_id", "turn")
_NUMBER = re.compile(r"[^\d.-]*(\d{1,9})(\.0+)?")


def has_long_cases(study: Study) -> bool:
    """Whether some case has several items. An item with no case is the case of its own name."""
    items = Item.objects.filter(study=study)
    named = items.exclude(case="").values("case")
    return named.annotate(size=Count("id")).filter(size__gt=1).exists() or items.filter(case="", key__in=named).exists()


def read_turn(attributes: dict[str, Any]) -> int | None:
    """From a value such as `2` or `r02`."""
    found = (_NUMBER.fullmatch(read_attribute(attributes, name).strip()) for name in TURN_ATTRIBUTES)
    return next((int(match[1]) for match in found if match), None)


def count_turns(turns: list[dict[str, str]]) -> int:
    return max(sum(turn["role"] == "user" for turn in turns), 1)


def has_turns(script: Script) -> bool:
    """Whether some case has items at different turns. Otherwise a case's items are variants, such as wordings."""
    return len(np.unique(number_rows([script.cases, script.turns]))) > len(np.unique(script.cases))


def load_script(ledger: Ledger) -> tuple[Script, Column]:
    """With each item's case by name. Both line up with `ledger.responses.item.names`, unanswered items included."""
    responses, field = ledger.responses, ledger.codebook.primary
    if not isinstance(field, ChoiceField):
        raise Refusal("Whole cases are judged against gold labels, which this study's scores do not use.")
    places = {key: place for place, key in enumerate(responses.item.names)}
    cases, gold = list(places), np.zeros((len(places), len(field.codes)), bool)
    stated, counted = np.full(len(places), -1), np.ones(len(places), np.int64)
    items = Item.objects.filter(study=ledger.study).values_list("key", "case", "gold", "turns", "attributes")
    for key, case, accepted, turns, attributes in items.iterator(2000):
        if (place := places.get(key)) is not None:
            codes, turn = set(map(field.match, accepted)), read_turn(attributes)
            cases[place], gold[place] = case or key, [code in codes for code in field.codes]
            stated[place], counted[place] = -1 if turn is None else turn, count_turns(turns)
    # A file of generations keeps the attribute on its responses.
    for name in TURN_ATTRIBUTES if (stated < 0).any() else ():
        with suppress(NotFound):
            column = responses.column(name)
            numbers = np.array([-1 if (turn := read_turn({name: text})) is None else turn for text in column.names])
            given = np.full(len(places), -1)
            np.maximum.at(given, responses.item.codes, numbers[column.codes])
            stated = np.where(stated < 0, given, stated)
    names = Column.of(cases)
    return Script(names.codes, np.where(stated < 0, counted, stated), gold, int(np.argmax(field.ranks))), names
