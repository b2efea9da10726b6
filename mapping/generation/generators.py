"""Choosing a generator's settings, and holding them fixed for its system and condition."""

from pathlib import Path

from django.db import transaction

from annotation.errors import Refusal, suggest
from annotation.models import Response, Study
from annotation.storage.locks import try_lock
from annotation.text import join_words
from mapping.generation.requests import list_conditions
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
