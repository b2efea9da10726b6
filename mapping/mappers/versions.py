"""Freezing a mapper's settings, and deciding which version they belong to."""

from dataclasses import dataclass
from typing import Any

from annotation.errors import Refusal
from annotation.messages import Option
from annotation.models import CodebookVersion, Rater, Round, Study, User
from annotation.names import check_rater_name, list_raters, pick_mapper, split_version
from annotation.storage.locks import try_lock
from annotation.studies import changing, log_event
from annotation.text import count_of, hash_json
from mapping.mappers.results import select_responses
from mapping.models import Example, Mapper

_SETTINGS = {
    "kind": "kind",
    "model": "model",
    "endpoint": "endpoint",
    "parameters": "parameters",
    "schema": "schema",
    "template": "prompt",
    "mask_list_id": "mask list",
}
_CAUSES = {
    Mapper.Kind.RULES.value: "another codebook or mask list",
    Mapper.Kind.CLASSIFIER.value: "other final labels, or another seed, codebook, mask list or scikit-learn",
    Mapper.Kind.PANEL.value: "other members, or another codebook or mask list",
}


@dataclass(frozen=True)
class MapperRequest:
    """Under which name, and for whom, a mapper is made."""

    study: Study
    name: str
    new_version: bool = False
    round_name: str = ""
    by: User | None = None


def draft_mapper(study: Study, kind: str, **settings: Any) -> Mapper:
    """An unsaved mapper, on the study's present codebook and mask list. It has no hash until it is sealed."""
    masks = study.mask_lists.order_by("number").last()
    return Mapper(kind=kind, codebook_version=study.version, mask_list=masks, **settings)


def seal_draft(draft: Mapper, **own: Any) -> Mapper:
    """Gives it its hash. `own` is whatever else decides the labels of its kind."""
    draft.hashed = own
    draft.hash = _hash_under(draft.codebook_version, draft)
    return draft


def is_same(stored: Mapper, draft: Mapper) -> bool:
    """A hash covers the whole codebook file, so after an edit that no rater sees the draft is hashed as before it."""
    return stored.fits(draft.codebook_version.codebook) and stored.hash == _hash_under(stored.codebook_version, draft)


def _hash_under(version: CodebookVersion, draft: Mapper) -> str:
    masks = draft.mask_list
    frozen = {
        "kind": draft.kind,
        "codebook": [version.number, version.source],
        "masks": [masks.number, masks.names, masks.terms] if masks else None,
    }
    return hash_json(frozen | draft.hashed)


def pin(rater: Rater) -> str:
    """The name that means this version, whatever comes after it."""
    return f"{rater.name}@{rater.version}"


def choose_version(request: MapperRequest, draft: Mapper) -> Mapper:
    """The stored mapper that has the draft's settings, or the draft with the rater it would get. Writes nothing."""
    study, name = request.study, request.name
    if split_version(name)[1] is not None:
        return _match_pinned(study, name, draft)
    if not (versions := _list_versions(study, name)):
        draft.rater = Rater(study=study, name=name, kind=Rater.Kind.MAPPER)
        return draft
    newest = versions[-1]
    if newest.kind != draft.kind and not draft.is_llm:
        raise Refusal(f"{name!r} is already another kind of mapper ({newest.kind}). Choose another name.")
    if is_same(newest, draft):
        return newest
    if not newest.is_used:
        if draft.is_llm and len(versions) > 1 and is_same(versions[-2], draft) and not request.new_version:
            return versions[-2]
        draft.pk, draft.rater = newest.pk, newest.rater
    elif request.new_version:
        draft.rater = Rater(study=study, name=name, kind=Rater.Kind.MAPPER, version=newest.rater.version + 1)
    else:
        raise _refuse_mixing(request, newest, draft)
    return draft


def freeze_mapper(request: MapperRequest, draft: Mapper) -> Mapper:
    """Stores what `choose_version` picks."""
    with changing(study := request.study):
        Study.objects.select_for_update().get(pk=study.pk)  # two first runs at once must make one mapper
        if (mapper := choose_version(request, draft)) is not draft:
            if mapper.rater.name == request.name:
                _drop_unused_successor(mapper)
            return mapper
        if draft.pk:
            _replace_unused(draft)
        else:
            draft.rater.save()
            draft.save()
        _store_examples(draft)
        what = f"{draft.model} at {draft.endpoint}" if draft.is_llm else draft.kind
        what += f" with {count_of(len(draft.examples), 'worked example')}" if draft.examples else ""
        log_event(study, request.by, "made a mapper", f"{draft.title}: {what}, {draft.hash[:12]}")
        return draft


def _store_examples(mapper: Mapper) -> None:
    rounds = {example.round_id for example in mapper.examples}
    if rounds and Round.objects.filter(pk__in=rounds).count() < len(rounds):
        raise Refusal("The tuning round of an example has just been removed. Choose the examples again.")
    mapper.example_set.all().delete()  # those of an unused version that this one replaces
    mapper.examples = Example.objects.bulk_create(example.copy_to(mapper) for example in mapper.examples)


def _refuse_mixing(request: MapperRequest, newest: Mapper, draft: Mapper) -> Refusal:
    if draft.is_llm:
        cause = f"run with other settings ({_list_changes(newest, draft)}), and a figure never mixes them"
        calls = select_responses(request.study, request.round_name).count() * len(draft.orders)
        cost = f"which will cost {count_of(calls, 'call')}, "
    else:
        cause, cost = f"made with {_CAUSES[draft.kind]}, and a figure never mixes versions", ""
    return Refusal(
        f"{newest.title} was {cause}. ",
        Option("Add --new-version", "Tick “Make a new version”"),
        f" to label afresh as {request.name}@{newest.rater.version + 1}, {cost}or choose another name.",
    )


def _replace_unused(draft: Mapper) -> None:
    with try_lock(draft.lock_name) as held:
        if not held or draft.is_used:
            remedy = "Stop that run" if draft.is_llm else "Wait for it"
            raise Refusal(f"{draft.title} is running with other settings. {remedy}, or choose another name.")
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


def list_named(study: Study, name: str) -> list[Mapper]:
    """The version that NAME@2 pins, or all of NAME's, oldest first."""
    if split_version(name)[1] is None:
        return _list_versions(study, name)
    rater = pick_mapper(list_raters(study), name)
    return [version for version in _list_versions(study, rater.name) if version.rater == rater]


def _match_pinned(study: Study, name: str, draft: Mapper) -> Mapper:
    (mapper,) = list_named(study, name)
    if not is_same(mapper, draft):
        raise Refusal(
            f"{name} has other settings ({_list_changes(mapper, draft)}). Give its own, or map {mapper.rater.name} ",
            Option("with --new-version.", "as a new version."),
        )
    return mapper


def _list_changes(old: Mapper, new: Mapper) -> str:
    changes = [
        f"{word} {getattr(old, name)}" if name in ("model", "endpoint", "parameters", "schema") else f"another {word}"
        for name, word in _SETTINGS.items()
        if getattr(old, name) != getattr(new, name)
    ]
    changes += [] if old.fits(new.codebook_version.codebook) else ["another codebook"]
    if [each.content for each in old.examples] != [each.content for each in new.examples]:
        changes.append("other worked examples" if old.examples else "no worked examples")
    return "; ".join(changes) or "another prompt"
