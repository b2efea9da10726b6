"""Freezing a mapper's settings, and deciding which version they belong to."""

import hashlib
import json
from typing import Any

from annotation.blinding import BlindedView
from annotation.errors import Refusal
from annotation.models import MaskList, Rater, Study, User
from annotation.raters import check_rater_name, list_raters, pick_mapper
from annotation.storage.locks import try_lock
from annotation.studies import changing, log_event
from annotation.text import count_of
from mapping.calling.bodies import Messages
from mapping.calling.endpoints import Address
from mapping.llm import Requester
from mapping.models import Mapper, Schema
from mapping.prompts import DEFAULT_TEMPLATE
from mapping.results import select_responses

_SETTINGS = {
    "kind": "kind",
    "model": "model",
    "endpoint": "endpoint",
    "parameters": "parameters",
    "schema": "schema",
    "template": "prompt",
    "codebook_version_id": "codebook",
    "mask_list_id": "mask list",
}
_SPECIMEN = BlindedView([{"role": "user", "text": "prompt"}], "response")


def draft_mapper(
    study: Study,
    model: str,
    endpoint: Address,
    parameters: dict[str, Any],
    *,
    template: Messages = DEFAULT_TEMPLATE,
    schema: str = Schema.STRICT,
) -> Mapper:
    """An unsaved mapper, on the study's present codebook and mask list."""
    if not model.strip() or not model.isprintable():
        raise Refusal("Give --model the name that the endpoint knows the model by.")
    draft = Mapper(
        model=model.strip(),
        endpoint=endpoint.url,
        parameters=parameters,
        schema=schema,
        template=template,
        codebook_version=study.version,
        mask_list=_current_mask_list(study),
    )
    draft.hash = hash_mapper(draft)
    return draft


def hash_mapper(mapper: Mapper) -> str:
    """Covers a whole specimen request, so that it also changes if Adjudica's own wording does."""
    masks = mapper.mask_list
    frozen = {
        "kind": mapper.kind,
        "endpoint": mapper.endpoint,
        "request": Requester(mapper).build(_SPECIMEN),
        "codebook": [mapper.codebook_version.number, mapper.codebook_version.source],
        "masks": [masks.number, masks.names, masks.terms] if masks else None,
    }
    return hashlib.sha256(json.dumps(frozen, sort_keys=True).encode()).hexdigest()


def check_current(study: Study, mapper: Mapper) -> None:
    if (mapper.codebook_version, mapper.mask_list) != (study.version, _current_mask_list(study)):
        raise Refusal(f"The codebook or mask list has changed since {mapper.title} was made. Use --new-version.")


def choose_version(
    study: Study, name: str, draft: Mapper, *, new_version: bool = False, round_name: str = ""
) -> Mapper:
    """The stored mapper that has the draft's settings, or the draft with the rater it would get. Writes nothing."""
    base, _, number = name.rpartition("@")
    if base and number.isdecimal():
        return _match_pinned(study, name, draft)
    versions = _list_versions(study, name)
    if not versions:
        draft.rater = Rater(study=study, name=name, kind=Rater.Kind.MAPPER)
        return draft
    newest = versions[-1]
    if newest.hash == draft.hash:
        return newest
    if not newest.is_used:
        if len(versions) > 1 and versions[-2].hash == draft.hash and not new_version:
            return versions[-2]
        draft.pk, draft.rater = newest.pk, newest.rater
    elif new_version:
        draft.rater = Rater(study=study, name=name, kind=Rater.Kind.MAPPER, version=newest.rater.version + 1)
    else:
        calls = count_of(select_responses(study, round_name).count(), "call")
        raise Refusal(
            f"{newest.title} was run with other settings ({_list_changes(newest, draft)}), and a figure never mixes "
            f"them. Add --new-version to label afresh as {name}@{newest.rater.version + 1}, which will cost {calls}, "
            "or choose another name."
        )
    return draft


def freeze_mapper(
    study: Study, name: str, draft: Mapper, *, new_version: bool = False, round_name: str = "", by: User | None = None
) -> Mapper:
    """Stores what `choose_version` picks."""
    with changing(study):
        Study.objects.select_for_update().get(pk=study.pk)  # two first runs at once must make one mapper
        mapper = choose_version(study, name, draft, new_version=new_version, round_name=round_name)
        if mapper is not draft:
            if mapper.rater.name == name:
                _drop_unused_successor(mapper)
            return mapper
        if draft.pk:
            _replace_unused(draft)
        else:
            draft.rater.save()
            draft.save()
        log_event(study, by, "made a mapper", f"{draft.title}: {draft.model} at {draft.endpoint}, {draft.hash[:12]}")
        return draft


def _replace_unused(draft: Mapper) -> None:
    with try_lock(draft.lock_name) as held:
        if not held or draft.is_used:
            raise Refusal(f"{draft.title} is running with other settings. Stop that run, or choose another name.")
        draft.save()


def _drop_unused_successor(mapper: Mapper) -> None:
    """After a new version that never worked, the name goes back to meaning the version that did."""
    rater = mapper.rater
    later = Mapper.objects.filter(rater__study=rater.study, rater__name=rater.name, rater__version__gt=rater.version)
    for unused in later:
        with try_lock(unused.lock_name) as held:
            if held and not unused.is_used:
                unused.rater.delete()


def _list_versions(study: Study, name: str) -> list[Mapper]:
    check_rater_name(name)
    raters = [r for r in Rater.everything.filter(study=study) if r.name.casefold() == name.casefold()]
    for rater in raters:
        if not hasattr(rater, "mapper"):
            holder = "a coder" if rater.kind == Rater.Kind.CODER else "an imported mapper"
            raise Refusal(f"{rater.name!r} is already the name of {holder}. Choose another name.")
        if rater.name != name:
            raise Refusal(f"There is already a mapper {rater.name!r}. Spell it that way, or choose another name.")
    return [rater.mapper for rater in sorted(raters, key=lambda rater: rater.version)]


def _match_pinned(study: Study, name: str, draft: Mapper) -> Mapper:
    rater = pick_mapper(list_raters(study), name)
    mapper = next(version for version in _list_versions(study, rater.name) if version.rater == rater)
    if mapper.hash != draft.hash:
        raise Refusal(
            f"{name} has other settings ({_list_changes(mapper, draft)}). "
            f"Give its own, or map {rater.name} with --new-version."
        )
    return mapper


def _list_changes(old: Mapper, new: Mapper) -> str:
    changes = [
        f"{word} {getattr(old, name)}" if name in ("model", "endpoint", "parameters", "schema") else f"another {word}"
        for name, word in _SETTINGS.items()
        if getattr(old, name) != getattr(new, name)
    ]
    return "; ".join(changes) or "another prompt"


def _current_mask_list(study: Study) -> MaskList | None:
    return study.mask_lists.order_by("number").last()
