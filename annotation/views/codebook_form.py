"""A codebook as a form, for leads who would rather not write TOML. What the form does not show is kept."""

import re
import tomllib
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any, Self

from django.conf import settings
from django.http import QueryDict

from annotation.codebook import Label, parse_codebook
from annotation.codebook.parsing import rewrite_toml
from annotation.errors import Refusal
from annotation.text import storable

Row = dict[str, str]
_TOP = ("name", "instructions")
_FIELD = ("key", "name", "definition", "scale")
_LABEL = ("code", "name", "definition", "aliases")
_SPARE_LABELS = 2
_OTHER_INPUTS = 10
ROW_BUTTONS = (
    ("up", "Up", "Move up"),
    ("down", "Down", "Move down"),
    ("insert", "Insert", "Insert above"),
    ("remove", "Remove", "Remove"),
)
"""Each one's action, its text, and its name for a screen reader."""
_ROW_ACTION = re.compile(r"(up|down|insert|remove)-([0-9]{1,4})-([0-9]{1,4})")


@dataclass
class FieldRows:
    own: Row
    labels: list[Row]
    is_open: bool = False

    @property
    def is_blank(self) -> bool:
        return _is_blank(self.own | {"scale": ""}) and all(map(_is_blank, self.labels))


@dataclass
class CodebookDraft:
    """The inputs just as they were typed, so that an error loses none of them. `source` is what they were opened on."""

    source: str
    own: Row
    fields: list[FieldRows]
    focus: tuple[str, int, int] | None = None
    """The button that was pressed, its field, and the row to return to."""

    @classmethod
    def open(cls, source: str) -> Self:
        codebook = parse_codebook(source)
        shown = codebook.fields[: len(tomllib.loads(source)["fields"])]  # `criteria` follow
        fields = [
            FieldRows({name: getattr(field, name) for name in _FIELD}, list(map(_spell_label, field.labels)), index < 3)
            for index, field in enumerate(shown)
        ]
        draft = cls(source, {name: getattr(codebook, name) for name in _TOP}, fields)
        if not draft._has_room(0):
            raise Refusal("This codebook has too many labels for the form. Edit it as TOML.")
        return draft

    @classmethod
    def read(cls, source: str, posted: QueryDict) -> Self:
        def read(prefix: str, names: tuple[str, ...]) -> Row:
            return {name: storable(posted.get(prefix + name, "")).replace("\r\n", "\n") for name in names}

        def list_prefixes(start: str, name: str) -> list[str]:
            return list(takewhile(lambda prefix: prefix + name in posted, (f"{start}{index}-" for index in count())))

        draft = cls.open(source)
        stored, draft.own, draft.fields = draft.fields, read("", _TOP), []
        for index, prefix in enumerate(list_prefixes("f", "key")):
            field = FieldRows(read(prefix, _FIELD), [read(row, _LABEL) for row in list_prefixes(f"{prefix}l", "code")])
            if index < len(stored):
                field.is_open = stored[index].is_open or _list_words(field) != _list_words(stored[index])
            else:
                field.is_open = not field.is_blank
            draft.fields.append(field)
        return draft

    def rearrange(self, action: str) -> None:
        """Carries out a label's button, if `action` is one."""
        if not (found := _ROW_ACTION.fullmatch(action)):
            return
        verb, index, row = found[1], int(found[2]), int(found[3])
        if index >= len(self.fields) or row >= len(labels := self.fields[index].labels):
            return
        self.fields[index].is_open = True
        if verb == "insert":
            if not self._has_room(1):
                raise Refusal("The form has no room for another label. Edit the codebook as TOML.")
            labels.insert(row, dict.fromkeys(_LABEL, ""))
        elif verb == "remove":
            del labels[row]
        else:
            place = min(max(row + (1 if verb == "down" else -1), 0), len(labels) - 1)
            labels.insert(place, labels.pop(row))
            row = place
        # Never back on Remove, where a second press would take the next label too.
        self.focus = "up" if verb == "remove" else verb, index, row

    def add_spare_rows(self) -> None:
        if not (self.fields and self.fields[-1].is_blank) and self._has_room(1 + _SPARE_LABELS):
            self.fields.append(FieldRows(dict.fromkeys(_FIELD, ""), []))
        for field in reversed(self.fields):
            spare = len(list(takewhile(_is_blank, reversed(field.labels))))
            if self._has_room(_SPARE_LABELS - spare):
                field.labels += [dict.fromkeys(_LABEL, "") for _ in range(_SPARE_LABELS - spare)]

    def write(self) -> str:
        """As TOML, not yet checked. A stored field whose key was emptied is removed."""
        stored, codebook, fields = tomllib.loads(self.source), parse_codebook(self.source), []
        for index, field in enumerate(self.fields):
            old = stored["fields"][index] if index < len(stored["fields"]) else {}
            if field.is_blank or (old and not field.own["key"].strip()):
                continue
            known = {label.code: label for label in codebook.fields[index].labels} if old else {}
            labels = []
            for number, row in enumerate(field.labels, 1):
                if _is_blank(row):
                    continue
                if not (code := row["code"].strip() or row["name"].strip()):
                    raise Refusal(f"Label {number} of field {index + 1} has no code. Give it one, or remove it.")
                labels.append(_write_label(row | {"code": code}, known.get(code)))
            fields.append(_update(old, field.own) | {"labels": labels})
        return rewrite_toml(self.source, _update(stored, self.own) | {"fields": fields})

    def _has_room(self, rows: int) -> bool:
        """Django turns away a request with more inputs than this, and all that was typed with it."""
        rows += sum(1 + len(field.labels) for field in self.fields)
        return bool(len(_LABEL) * rows + _OTHER_INPUTS <= settings.DATA_UPLOAD_MAX_NUMBER_FIELDS)


def _is_blank(row: Row) -> bool:
    return not "".join(row.values()).strip()


def _list_words(field: FieldRows) -> list[Row]:
    return [field.own, *(row for row in field.labels if not _is_blank(row))]


def _spell_label(label: Label) -> Row:
    return {"code": label.code, "name": label.name, "definition": label.definition, "aliases": "; ".join(label.aliases)}


def _write_label(row: Row, old: Label | None) -> dict[str, Any]:
    label = _update(_spell_label(old) if old else {}, row)
    typed = label.pop("aliases", "")
    untouched = old and typed == "; ".join(old.aliases)  # one may itself hold a semicolon
    aliases = [*old.aliases] if old and untouched else [alias.strip() for alias in typed.split(";") if alias.strip()]
    return label | ({"aliases": aliases} if aliases else {})


def _update(table: dict[str, Any], typed: Row) -> dict[str, Any]:
    """Text that differs only in the space around it stays as it was, or the review would call it reworded."""
    changed = {name: text.strip() for name, text in typed.items() if text.strip() != table.get(name, "").strip()}
    return {name: value for name, value in (table | changed).items() if value != ""}
