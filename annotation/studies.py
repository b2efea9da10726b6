"""Creating, finding and changing studies, and the log of who did what."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.codebook import parse_codebook, read_codebook_text
from annotation.errors import Frozen, NotFound, Refusal, suggest
from annotation.models import CodebookVersion, Event, MaskList, Study, User
from annotation.models.studies import DRAFT_MARK
from annotation.storage.bulk import delete_with_dependants, has_row
from annotation.storage.locks import lock_until_commit, try_lock
from annotation.system_names import WELL_KNOWN
from annotation.text import join_words

CODEBOOK, MASKS = "changed the codebook", "changed masks"
"""The log's actions for a new version. Their details begin `version N`, and are the only record of its author."""


def check_name(kind: str, name: str) -> str:
    """Studies and rounds are named in addresses and file names."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise Refusal(f"{name[:80]!r} cannot name a {kind}. Use up to 64 letters, digits and _ . -, with no spaces.")
    return name


def check_new_study(name: str) -> str:
    if Study.objects.filter(name__iexact=check_name("study", name)).exists():
        raise Refusal(f"There is already a study named {name!r}. Choose another name.")
    return name


def built_in_codebooks() -> dict[str, Path]:
    return {path.stem: path for path in sorted((settings.FIXTURES / "codebooks").glob("*.toml"))}


def load_codebook(name_or_file: str) -> str:
    """The checked text of a built-in codebook or a file."""
    built_in = built_in_codebooks()
    path = built_in.get(name_or_file, Path(name_or_file))
    if not path.exists():
        raise NotFound(f"{name_or_file!r} is neither a file nor a built-in codebook. {suggest(name_or_file, built_in)}")
    source = read_codebook_text(path, built_in.values())
    parse_codebook(source, path.name)
    return source


@transaction.atomic
def create_study(name: str, source: str, *, by: User | None = None) -> Study:
    study = _store_study(check_new_study(name), source)
    log_event(study, by, "created")
    return study


@transaction.atomic
def create_draft(source: str) -> Study:
    """Files can be tried on it, as on any study, until `confirm_draft` or `discard_draft`."""
    return _store_study(DRAFT_MARK + secrets.token_hex(8), source)


def _store_study(name: str, source: str) -> Study:
    parse_codebook(source)
    study = Study.objects.create(name=name)
    CodebookVersion.objects.create(study=study, number=1, source=source)
    MaskList.objects.create(study=study, number=1, names=WELL_KNOWN)
    return study


def select_drafts() -> QuerySet[Study]:
    return Study.everything.filter(name__startswith=DRAFT_MARK)


def redraft_codebook(draft: Study, source: str) -> None:
    CodebookVersion.objects.filter(study__in=select_drafts().filter(pk=draft.pk)).update(source=source)
    draft.version.source = source


@transaction.atomic
def confirm_draft(draft: Study, name: str, *, by: User | None = None) -> None:
    if not select_drafts().filter(pk=draft.pk).update(name=check_new_study(name), created_at=timezone.now()):
        raise NotFound("This proposal was confirmed or discarded meanwhile.")
    draft.name = name
    log_event(draft, by, "created")


@transaction.atomic
def discard_draft(draft: Study) -> None:
    """Does nothing to a study that has been confirmed."""
    delete_with_dependants(select_drafts().filter(pk=draft.pk))


@transaction.atomic
def discard_study(study: Study) -> None:
    """One that was made a moment ago, for files that were then refused."""
    delete_with_dependants(Study.objects.filter(pk=study.pk))


def find_study(name: str) -> Study:
    if study := Study.objects.filter(name=name).first():
        return study
    names = Study.objects.order_by("name").values_list("name", flat=True)
    hint = suggest(name, names) if names else "Make one with `adjudica create`."
    raise NotFound(f"There is no study {name!r} in {settings.HOME}. {hint}")


@contextmanager
def excluding_imports(study: Study, running: str = "An import is running.") -> Iterator[None]:
    with try_lock(f"import {study.pk}") as held:
        if not held:
            raise Refusal(f"{running} Try again when it has finished.")
        yield


def log_event(study: Study, by: User | None, action: str, detail: str = "") -> None:
    Event.objects.create(study=study, actor=by.username if by else "", action=action, detail=detail)


def name_last_actor(study: Study, action: str, detail: str = "") -> str:
    """`detail` is how the event's own begins."""
    return name_actor(study.events.filter(action=action, detail__startswith=detail))


def name_actor(events: QuerySet[Event]) -> str:
    """Who did the last of them, to open a sentence."""
    event = events.order_by("id").last()
    return "Someone" if not event else event.actor or "Someone on the command line"


def require_open(study: Study) -> None:
    """Asks the database, since `study` may have been read long ago. To write, use `changing`."""
    if has_row("SELECT 1 FROM annotation_study WHERE id = %s AND frozen_at IS NULL", [study.pk]):
        return
    if not Study.objects.filter(pk=study.pk).exists():
        raise NotFound(f"The study {study.name} has been deleted.")
    raise Frozen(f"The study {study.name} is frozen for publication. A lead can unfreeze it.")


@contextmanager
def locking(study: Study, *, alone: bool = True) -> Iterator[None]:
    """A transaction that waits for the study's other writers, and they for it. Open it before any other."""
    with transaction.atomic():
        lock_until_commit(f"study:{study.pk}", shared=not alone)
        yield


@contextmanager
def changing(study: Study, *, alone: bool = False) -> Iterator[None]:
    """The transaction for every change to a study's data. None can begin, or be open, once it is frozen."""
    with locking(study, alone=alone):
        require_open(study)
        yield


def list_authors(study: Study, action: str) -> dict[int, str]:
    """By version number. The first version is the study's creator's."""
    authors = {}
    events = study.events.filter(action__in=("created", action)).order_by("id")
    for actor, detail in events.values_list("actor", "detail"):
        number = re.match(r"version (\d+)", detail)
        authors[int(number[1]) if number else 1] = actor or "someone on the command line"
    return authors


def name_authors_since(study: Study, action: str, number: int) -> str:
    """Those of the later versions, to open a sentence."""
    names = join_words([*dict.fromkeys(name for n, name in list_authors(study, action).items() if n > number)])
    return re.sub("^someone on ", "Someone on ", names) or "Someone"
