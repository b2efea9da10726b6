"""The reader's filters and contrast: what a form offers, and which would unblind a lead who still codes."""

from itertools import permutations
from typing import Any

import numpy as np
from django.http import HttpRequest

from annotation.codebook.rubric import EXAMPLE_TAGS
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.labels.columns import Mask, Positions, natural_order
from annotation.text import count_of
from scoring.analyses.contrasts import Contrast
from scoring.analyses.scope import TAG, Scope
from scoring.stats.arrays import number_rows

Choices = dict[str, dict[str, str]]
"""Under each heading, options' titles by their values."""
COARSE = ("system", "condition", "split")
FEWEST_ITEMS = 3
MOST_FILTERS, MOST_SIDES, MOST_TAGS = 20, 6, 250


def read_filters(request: HttpRequest) -> list[tuple[str, str]]:
    given = list(dict.fromkeys(filter(None, request.GET.getlist("where"))))
    if (wrong := next((each for each in given if "=" not in each), None)) or len(given) > MOST_FILTERS:
        raise Refusal(f"{(wrong or given[-1])[:80]!r} cannot be a filter. Choose one under Only.")
    return [(name, value) for name, _, value in (each.partition("=") for each in given)]


def read_contrast(request: HttpRequest) -> Contrast | None:
    return Contrast.parse(text) if (text := request.GET.get("contrast")) else None


def offer_selection(request: HttpRequest, ledger: Ledger) -> dict[str, Any]:
    """Each filter in force has a list of its own, and one more list adds another."""
    responses, asked = ledger.responses, list(filter(None, request.GET.getlist("where")))[:MOST_FILTERS]
    columns = {"condition": list(filter(None, responses.condition.present())), **responses.few_values}
    columns.pop(EXAMPLE_TAGS, None)
    columns = {name: sorted(values, key=natural_order) for name, values in columns.items() if len(values) > 1}
    tags = {TAG: list(ledger.criteria.tags)[:MOST_TAGS]} if ledger.codebook.rubric else {}
    filters = {name: {f"{name}={v}": f"{name} = {v}" for v in values} for name, values in (columns | tags).items()}
    # Without two responses of one system to a case, there is nothing to pair.
    pairs = len(responses) and number_rows([responses.system.codes, responses.case.codes]).max() + 1 < len(responses)
    contrasts = {
        name: {f"{name}={a},{b}": f"{a} less {b}" for a, b in permutations(values, 2)}
        for name, values in columns.items()
        if name not in tags and len(values) <= MOST_SIDES and (name == "condition" or pairs)
        if not ledger.codebook.on_pairs
    }
    return {
        "filters": (groups := _add_asked(filters, asked)),
        "filtered": [*asked, ""][: max(len(groups), len(asked))],
        "contrasts": _add_asked(contrasts, [request.GET.get("contrast", "")]),
    }


def _add_asked(offered: Choices, asked: list[str]) -> list[tuple[str, list[tuple[str, str]]]]:
    """An address may ask for what no list offers, and the form must not drop it."""
    others = {each: each[:80] for each in asked if each and not any(each in own for own in offered.values())}
    return [(name, list(own.items())) for name, own in (*offered.items(), ("As asked", others)) if own]


def hide_tags(ledger: Ledger) -> dict[str, Any]:
    """For a page that does not show the rubric's score."""
    return {"unfit_key": TAG} if ledger.codebook.rubric else {}


def refuse_tags(scope: Scope, by: str | None) -> None:
    if scope.is_tag(by) or any(map(scope.is_tag, scope.where)):
        raise Refusal("A tag has only the rubric's score, which is under Scores. Choose another.")


def guard_names(ledger: Ledger, names: list[str]) -> None:
    """Figures for each item, or nearly, would tell its gold and labels. So would a refusal that lists its values."""
    everything = np.ones(len(ledger.responses), bool)
    for name in names:
        exempt = name in ("", "gold", *COARSE) or (name == TAG and ledger.codebook.rubric)
        if not exempt and (name in ("item", "case") or _is_fine(ledger, name, everything)):
            raise _refuse(ledger, f"by {name[:80]}")


def guard_selection(scope: Scope, by: str, contrast: Contrast | None) -> None:
    """Coarse choices can still single out an item: by a rare value, by all the rest, or together.

    A real rubric nearly always has some rare tags, so those are taken from the scope and the rest are shown.
    """
    ledger, within = scope.ledger, scope.within
    parts = []
    if set(scope.where) - set(COARSE):
        coarse = {name: value for name, value in scope.where.items() if name in COARSE}
        parts.append(Scope(ledger, split=scope.split, where=coarse).within & ~within)
        parts.append(within := scope.narrow(scope.field).within)
        if by not in ("", *COARSE) and not scope.is_tag(by) and _is_fine(ledger, by, within, most=1):
            raise _refuse(ledger, f"by {by[:80]} of so few items")
    if contrast and contrast.key not in COARSE and not scope.is_tag(contrast.key):
        column = ledger.responses.column(contrast.key)
        parts += [within & column.equals(name) for name in column.names]
    if any(_is_few(ledger, np.flatnonzero(part)) for part in parts):
        raise _refuse(ledger, "that single out an item or two")
    if scope.is_tag(by):
        scope.tags = {tag: entries for tag, entries in scope.tags.items() if not _is_rare(scope, tag, within)}


def describe_withheld(scope: Scope, by: str | None) -> str:
    if not (count := scope.is_tag(by) and len(scope.ledger.criteria.tags) - len(scope.tags)):
        return ""
    return (
        f"{count_of(count, 'tag')} of only an item or two {'are' if count > 1 else 'is'} left out, to keep you blind. "
        f"Open the {scope.ledger.codebook.subject.capitalize()}s page first if you want every tag."
    )


def _is_rare(scope: Scope, tag: str, within: Mask) -> bool:
    """By its grades, or by the responses that it gives a score."""
    ledger = scope.ledger
    tagged = ledger.criteria.rows[scope.tags[tag]], ledger.responses.rows_with(scope.find_rubric().by_tag(tag))
    return any(_is_few(ledger, rows[within[rows]]) for rows in tagged)


def _is_few(ledger: Ledger, rows: Positions) -> bool:
    return 0 < len(np.unique(ledger.responses.item.codes[rows])) < FEWEST_ITEMS


def _is_fine(ledger: Ledger, name: str, within: Mask, most: int = 2) -> bool:
    responses = ledger.responses
    values, items = (len(np.unique(column.codes[within])) for column in (responses.column(name), responses.item))
    return values > max(most, items // FEWEST_ITEMS)


def _refuse(ledger: Ledger, which: str) -> Refusal:
    page = f"{ledger.codebook.subject.capitalize()}s"
    return Refusal(f"Figures {which} would unblind you. Open the {page} page first if you want them.")
