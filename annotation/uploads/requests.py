"""Uploads that came through the API with their options. They need no preview, and only their sender can see them."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from annotation.errors import NotFound
from annotation.importing import ImportOptions
from annotation.models import Study, Upload, User
from annotation.uploads.chunks import Readable
from annotation.uploads.steps import KEPT_FOR, REQUEST, State, store_upload


def request_import(
    study: Study, files: Sequence[tuple[str, Readable]], options: ImportOptions, by: User, *, dry_run: bool
) -> Upload:
    # As text, because PostgreSQL would reorder an object's keys, and raters are numbered in the order given.
    request = {REQUEST: json.dumps(asdict(options))}
    return store_upload(study, files, by, State.PREVIEWING if dry_run else State.IMPORTING, request)


def read_request(upload: Upload) -> ImportOptions:
    return ImportOptions(**json.loads(upload.options[REQUEST]))


def find_request(study: Study, number: int, sender: User) -> Upload:
    """Its messages may tie items to labels, which would unblind another lead."""
    if upload := study.uploads.filter(pk=number, user=sender, options__has_key=REQUEST).first():
        return upload
    raise NotFound(f"You sent no upload {number} to {study.name}, or it ended over {KEPT_FOR.days} days ago.")
