"""What a system is sent. Only an item's own turns or imported messages are read, so never gold or a later turn."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from django.db.models import QuerySet

from annotation.errors import NotFound, Refusal, suggest
from annotation.importing.conditions import MESSAGES, name_under, read_condition
from annotation.messages import Option
from annotation.models import Item, Study
from annotation.storage.bulk import in_batches
from mapping.client.pool import Job
from mapping.client.requests import Messages, build_body
from mapping.models import Generator


def select_items(study: Study, split: str = "") -> QuerySet[Item]:
    items = Item.objects.filter(study=study).order_by("id")
    if split and not items.filter(split=split).exists():
        splits = items.exclude(split="").order_by("split").values_list("split", flat=True).distinct()
        raise NotFound(f"No item is in the split {split!r}. {suggest(split, splits)}")
    return items.filter(split=split) if split else items


def list_conditions(study: Study) -> set[str]:
    """Those that some item has messages for. The empty one stands for messages imported under no condition."""
    names = {name for own in select_items(study).values_list("attributes", flat=True).iterator(2000) for name in own}
    return {condition for name in names if (condition := read_condition(name, MESSAGES)) is not None}


def build_messages(generator: Generator, item: Item) -> Messages:
    """Empty where the item has nothing to send."""
    if generator.sends == Generator.Sends.MESSAGES:
        given = item.attributes.get(name_under(MESSAGES, generator.condition))
        return _check_messages(item, given) if given else []
    # Many servers refuse two messages in a row from one speaker.
    turns = [
        {"role": role, "content": "\n\n".join(turn["text"] for turn in own)}
        for role, own in groupby(item.turns, key=lambda turn: turn["role"])
    ]
    opening = [{"role": "system", "content": generator.system_prompt}] if generator.system_prompt and turns else []
    return opening + turns


def _check_messages(item: Item, given: Any) -> Messages:
    try:
        messages = json.loads(given) if isinstance(given, str) else given  # a CSV cell holds them as text
    except (ValueError, RecursionError):
        messages = None
    if not isinstance(messages, list) or not all(
        isinstance(message, dict) and isinstance(message.get("role"), str) and isinstance(message.get("content"), str)
        for message in messages
    ):
        raise Refusal(
            f"The {MESSAGES} of {item.key[:80]!r} are not a JSON list of messages, each with a role and text as its "
            "content. Undo that import and correct the file, or ",
            Option("give --system-prompt or --turns-only.", "generate with a system prompt or with the turns alone."),
        )
    return messages


def build_jobs(generator: Generator, item_ids: Iterable[int]) -> Iterator[Job[Item]]:
    for batch in in_batches(item_ids, 100):
        items = Item.objects.only("key", "turns", "attributes").in_bulk(batch)
        for item in (items[pk] for pk in batch if pk in items):
            if messages := build_messages(generator, item):
                yield Job(item, build_body(generator.address, generator.model, messages, generator.parameters))
