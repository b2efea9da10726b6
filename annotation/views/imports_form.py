"""An upload's choices as form fields, and back. Files with the same columns share one table of roles."""

from dataclasses import dataclass
from typing import Any

from django.http import QueryDict

from annotation.errors import Refusal
from annotation.models import Upload
from annotation.text import storable
from annotation.uploads import Choices, ColumnChoice, FileChoices
from annotation.uploads.choices import ROLE_TITLES
from annotation.uploads.steps import list_surveys, read_choices
from annotation.uploads.survey import list_headers, name_shape

_CONSTANTS = ("system", "condition", "repeat", "split", "coder", "mapper")


@dataclass(frozen=True)
class Draft:
    """Some choices, and the survey of the files under which a page shows them."""

    choices: Choices
    files: list[dict[str, Any]]


def describe_form(upload: Upload, draft: Draft | None) -> dict[str, Any]:
    choices, files = (draft.choices, draft.files) if draft else (read_choices(upload), upload.outcome.get("files", []))
    groups = []
    for positions in _group_files(files):
        chosen = {choice.column: choice for choice in choices.files[positions[0]].columns}
        columns = [
            column | {"id": f"{positions[0]}-{index}", "choice": chosen.get(column["name"])}
            for index, column in enumerate(files[positions[0]]["columns"])
        ]
        members = [
            {
                "position": position,
                "name": upload.names[position],
                "sheet": choices.files[position].sheet,
                "constants": [(role, choices.files[position].constants.get(role, "")) for role in _CONSTANTS],
            }
            for position in positions
        ]
        groups.append({"columns": columns, "files": members})
    return {"groups": groups, "choices": choices, "roles": ROLE_TITLES, "shape": name_shape(files)}


def read_form(data: QueryDict, upload: Upload) -> Draft:
    def read(name: str) -> str:
        return storable(str(data.get(name, ""))).strip()

    if (survey := list_surveys(upload).get(read("shape"))) is None:
        raise Refusal("The columns have changed since this page was shown. Check the choices and try again.")
    files = [FileChoices() for _ in upload.names]
    for positions in _group_files(survey):
        columns = []
        for index, column in enumerate(survey[positions[0]]["columns"]):
            role, key, rater, path = (
                read(f"{part}-{positions[0]}-{index}") for part in ("role", "key", "rater", "path")
            )
            if role or key:
                columns.append(ColumnChoice(column=column["name"], role=role, in_key=bool(key), rater=rater, path=path))
        for position in positions:
            constants = {role: value for role in _CONSTANTS if (value := read(f"set-{role}-{position}"))}
            files[position] = FileChoices(columns=columns, constants=constants, sheet=read(f"sheet-{position}"))
    choices = Choices(
        files=files,
        spellings="\n".join(read("spellings").splitlines()),
        round=read("round"),
        blinding=read("blinding") or "unknown",
        empty_is_no_answer=bool(read("empty_is_no_answer")),
        random_sample=bool(read("random_sample")),
        strata=[name.strip() for name in read("strata").split(",") if name.strip()],
    )
    return Draft(choices, survey)


def _group_files(files: list[dict[str, Any]]) -> list[list[int]]:
    groups: dict[tuple[str, ...], list[int]] = {}
    for position, header in enumerate(list_headers(files)):
        groups.setdefault(header, []).append(position)
    return list(groups.values())
