"""A generator: its settings, held fixed for its system and condition, and the messages that it sends.

Only an item's own turns or imported messages are read, so never gold or a later turn.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from annotation.chat import clean_turns
from annotation.errors import NotFound, Refusal, suggest
from annotation.importing.prompts import MESSAGES, name_under, read_condition
from annotation.messages import Option
from annotation.models import Item, Response, Study
from annotation.storage.bulk import in_batches
from annotation.storage.locks import try_lock
from annotation.text import join_words
from mapping.client.pool import Job
from mapping.client.requests import Messages, build_body
from mapping.models import Generation, Generator

_SETTINGS = {
    "model": "model",
    "endpoint": "endpoint",
    "parameters": "parameters",
    "sends": "choice of messages",
    "system_prompt": "system prompt",
}


def read_system_prompt(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}. Give --system-prompt the path of a file.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Refusal(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if not text:
        raise Refusal(f"{path} is empty. To send no system prompt, give --turns-only.")
    return text


def check_draft(draft: Generator) -> None:
    if draft.study.codebook.subject == "prompt":
        raise Refusal(f"{draft.study.name} codes prompts, so it has no use for responses. Choose another study.")
    for what, name in (("system", draft.system), ("condition", draft.condition), ("model", draft.model)):
        if len(name) > 200 or not name.isprintable() or (what == "system" and not name):
            raise Refusal(f"Name the {what} with 1 to 200 printable characters.")


def choose_sends(draft: Generator, *, turns_only: bool) -> str:
    """Another condition's messages are never sent, and nor are those of a condition that the file did not name."""
    if draft.system_prompt or turns_only:
        return Generator.Sends.SYSTEM_PROMPT if draft.system_prompt else Generator.Sends.TURNS
    conditions = list_conditions(draft.study)
    if draft.condition in conditions:
        return Generator.Sends.MESSAGES
    if (named := sorted(conditions - {""})) and not draft.is_mock:
        lack = f"none for {draft.condition!r}" if draft.condition else "you named none"
        raise Refusal(
            f"The items have messages for each condition, and {lack}. {suggest(draft.condition, named)} "
            "Give --condition with one of those, or --system-prompt or --turns-only."
        )
    return Generator.Sends.TURNS


def match_generator(draft: Generator) -> Generator:
    """The stored generator with these settings, else the draft. Refuses to mix two settings in one score."""
    arm = {"study": draft.study, "system": draft.system, "condition": draft.condition}
    stored = Generator.objects.filter(**arm).first()
    changed = [words for name, words in _SETTINGS.items() if stored and getattr(stored, name) != getattr(draft, name)]
    if stored and Generation.objects.filter(run__generator=stored).exists():
        if changed:
            maker = "as a mock" if stored.is_mock else f"from the model {stored.model}"
            raise Refusal(
                f"{stored.title} already has responses, {maker}, and this would change its {join_words(changed)}. "
                "Repeat its settings, or give another system name or --condition."
            )
    elif Response.objects.filter(**arm).exists():
        raise Refusal(
            f"{draft.title} has imported responses, whose settings are not known. "
            "Give another system name or --condition."
        )
    return stored if stored and not changed else draft


@transaction.atomic
def freeze_generator(draft: Generator) -> Generator:
    """One that has made nothing, as after a mistyped model name, is replaced."""
    Study.objects.select_for_update().get(pk=draft.study_id)
    if (generator := match_generator(draft)).pk:
        return generator
    for unused in draft.study.generators.filter(system=draft.system, condition=draft.condition):
        with try_lock(unused.lock_name) as held:
            if not held:
                raise Refusal(f"{unused.title} is running with other settings. Stop that run first.")
            match_generator(draft)  # a run may have stored a response just before it ended
            unused.delete()
    draft.save()
    return draft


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
        for role, own in groupby(clean_turns(item.turns), key=lambda turn: turn["role"])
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
