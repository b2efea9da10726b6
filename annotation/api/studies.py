"""Studies, and their codebooks."""

import io
from datetime import datetime
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from rest_framework import serializers

from annotation.accounts.members import add_member
from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import flag, shape, whole
from annotation.codebook.json_schema import read_notes
from annotation.codebook.parsing import decode_codebook
from annotation.errors import Refusal, suggest
from annotation.models import Role, Study
from annotation.studies import built_in_codebooks, create_study, load_codebook
from annotation.versions import Wanted, check_revision, find_version, revise_codebook
from annotation.views.studies import list_studies as list_own_studies

STUDY = {"name": str, "role": str, "synthetic": bool, "created_at": datetime, "frozen_at": datetime | None}
_SOURCE: dict[str, Any] = {"trim_whitespace": False, "help_text": "The text of a codebook file."}
NewStudy = shape(
    "NewStudy",
    name=serializers.CharField(max_length=64, help_text="Letters, digits, _ . and -."),
    codebook=serializers.CharField(required=False, help_text="The name of a built-in codebook."),
    source=serializers.CharField(required=False, **_SOURCE),
)
# But for `source`, only what the coding page shows.
_LABEL = shape("CodebookLabel", code=str, name=str, definition=str, off_scale=bool)
_FIELD = shape(
    "CodebookField",
    **dict.fromkeys(("key", "name", "definition", "scale"), str),
    ordinal=bool,
    multiple=bool,
    range=list[float] | None,
    codes=list[str],
    labels=[_LABEL],
)
Codebook = shape(
    "Codebook",
    version=int,
    source=str | None,
    instructions=str,
    fields=[_FIELD],
    panels=[shape("CodebookPanel", attribute=str, name=serializers.CharField(source="title"))],
    rubric=serializers.BooleanField(help_text="Each item has its own criteria, which come with its assignment."),
)
NewCodebook = shape(
    "NewCodebook",
    source=serializers.CharField(required=False, **_SOURCE),
    restore=whole("In place of `source`: the number of an earlier version."),
    keep_labels=flag("If it only adds labels, keep the work so far in use."),
    base=whole("The version that you edited. If there is a newer one, nothing is saved."),
    dry_run=flag("Only say what it would mean."),
)


def describe_study(study: Study, role: str) -> dict[str, Any]:
    return {name: role if name == "role" else getattr(study, name) for name in STUDY}


def _decode(source: str) -> str:
    return decode_codebook(io.BytesIO(source.encode()), "source", built_in_codebooks().values())


@operation(query={"role": serializers.ChoiceField(Role.values, default=None)}, rows=shape("Study", **STUDY))
def list_studies(call: ApiCall) -> Any:
    """List your studies, each with your role in it."""
    own = list_own_studies(call.user)
    return call.page([describe_study(study, role) for study, role in own if call.query["role"] in (None, role)])


@operation(body=NewStudy, reply=shape("CreatedStudy", **STUDY, notices=list[str]), statuses=(201,))
def add_study(call: ApiCall) -> Any:
    """Create a study, with you as its lead.

    Give `codebook` or `source`. The server's operator says who may create studies.
    """
    if not call.user.creates_studies:
        raise PermissionDenied("Ask the server's operator to let you create studies.")
    name, known = call.body.get("codebook"), built_in_codebooks()
    if bool(name) == ("source" in call.body):
        raise Refusal("Give either `codebook`, the name of a built-in one, or `source`, the text of your own.")
    if name and name not in known:  # or it would be read as a path on the server
        raise Refusal(f"There is no built-in codebook {name[:80]!r}. {suggest(name[:80], known)}")
    source = load_codebook(name) if name else _decode(call.body["source"])
    with transaction.atomic():
        study = create_study(call.body["name"], source, by=call.user)
        add_member(study, call.user, Role.LEAD, by=call.user)
    return describe_study(study, Role.LEAD) | {"notices": read_notes(source)}


@operation(Role.CODER, query={"version": whole("By default, the newest.")}, reply=Codebook)
def read_codebook(call: ApiCall) -> Any:
    """Read the codebook.

    `source` is null for all but leads, since it holds what raters may not see.
    """
    version = find_version(call.study, call.query["version"] or call.study.version.number)
    codebook = version.codebook
    return {
        "version": version.number,
        "source": version.source if call.member.leads else None,
        "instructions": codebook.instructions,
        "fields": [
            {"multiple": False, "range": None, **dict(field)}
            | {"ordinal": field.scale == "ordinal", "codes": [label.code for label in field.labels]}
            for field in (codebook.non_criteria if codebook.rubric else codebook.fields)
        ],
        "panels": codebook.panels,
        "rubric": bool(codebook.rubric),
    }


@operation(
    Role.LEAD,
    body=NewCodebook,
    reply=shape("Revision", version=int | None, changes=list[str], consequences=list[str]),
    statuses=(201, 200),
)
def add_codebook_version(call: ApiCall) -> Any:
    """Save the codebook's next version, or restore an earlier one as that.

    A dry run answers 200, with no `version`.
    """
    study, given = call.study, call.body
    if bool(given["restore"]) == ("source" in given):
        raise Refusal("Give either `source`, the text of a codebook, or `restore`, the number of an earlier version.")
    wanted: Wanted = find_version(study, given["restore"]) if given["restore"] else _decode(given["source"])
    terms = {"keep_labels": given["keep_labels"], "stamp": given["base"] and str(given["base"])}
    revision = check_revision(study, wanted, **terms)
    reply = {"changes": revision.changes, "consequences": revision.list_consequences("`keep_labels`")}
    if given["dry_run"]:
        call.status = 200
        return reply | {"version": None}
    return reply | {"version": revise_codebook(study, wanted, **terms, by=call.user).number}
