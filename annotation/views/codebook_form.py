"""A codebook as a form, for leads who would rather not write TOML. What the form does not show is kept."""

import math
import re
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any, Self

from django.conf import settings
from django.http import QueryDict

from annotation.codebook import Codebook, Field, Label, parse_codebook
from annotation.codebook.measures import Rate
from annotation.codebook.pairs import VERDICTS
from annotation.codebook.parsing import parse_toml, rewrite_toml
from annotation.errors import Refusal
from annotation.text import storable

Row = dict[str, str]
Table = dict[str, Any]
_TOP = ("name", "instructions")
_WORDS = ("key", "name", "definition")
_NUMBERS = {"lowest": "lowest number", "highest": "highest number", "tolerance": "tolerance"}
_FIELD = (*_WORDS, "scale", *_NUMBERS)
_LABEL = ("code", "name", "definition", "aliases", "off_scale")
_PANEL = ("attribute", "name")
_RATE = ("key", "name", "field", "label")
_RUBRIC = ("used", "key", "name")
_TICKED = "on"
SCALES = {
    "nominal": "One label, in no order",
    "ordinal": "One label, ordered lowest first",
    "interval": "A number, such as a rating from 1 to 5",
    "multiple": "Several labels at once, or none",
}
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
        return _is_blank(self.own) and (self.labels == _list_verdicts() or all(map(_is_blank, self.labels)))


@dataclass
class CodebookDraft:
    """The inputs just as they were typed, so that an error loses none of them. `source` is what they were opened on."""

    source: str
    own: Row
    fields: list[FieldRows]
    panels: list[Row]
    rates: list[Row]
    """Those that need no gold."""
    rubric: Row
    on_pairs: bool
    """Then every field is a verdict, so the form offers no other codes or scales, and no rates or rubric."""
    focus: tuple[str, int, int] | None = None
    """The button that was pressed, its field, and the row to return to."""

    @classmethod
    def open(cls, source: str) -> Self:
        codebook = parse_codebook(source)
        tables = zip(codebook.fields, parse_toml(source).get("fields", ()), strict=False)  # criteria follow
        fields = [
            FieldRows(_spell_field(field, table), list(map(_spell_label, field.labels)), index < 3)
            for index, (field, table) in enumerate(tables)
        ]
        rubric = {"used": _TICKED, **_spell(codebook.rubric, _RUBRIC[1:])} if codebook.rubric else _blank(_RUBRIC)
        panels = [_spell(panel, _PANEL) for panel in codebook.panels]
        rates = [_spell_rate(rate) for rate in codebook.rates if not rate.all_pairs]
        draft = cls(source, _spell(codebook, _TOP), fields, panels, rates, rubric, codebook.on_pairs)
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
        draft.panels = [read(prefix, _PANEL) for prefix in list_prefixes("p", "attribute")]
        draft.rates = [read(prefix, _RATE) for prefix in list_prefixes("r", "key")]
        draft.rubric = read("rubric-", _RUBRIC)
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
            labels.insert(row, _blank(_LABEL))
        elif verb == "remove":
            del labels[row]
        else:
            place = min(max(row + (1 if verb == "down" else -1), 0), len(labels) - 1)
            labels.insert(place, labels.pop(row))
            row = place
        # Never back on Remove, where a second press would take the next label too.
        self.focus = "up" if verb == "remove" else verb, index, row

    def add_spare_rows(self) -> None:
        for rows, names in ((self.panels, _PANEL), (self.rates, _RATE)):
            if not (rows and _is_blank(rows[-1])) and self._has_room(1):
                rows.append(_blank(names))
        if not (self.fields and self.fields[-1].is_blank) and self._has_room(2 + _SPARE_LABELS):
            self.fields.append(FieldRows(_blank(_FIELD), []))
        if self.on_pairs:
            if self.fields and not self.fields[-1].labels:
                self.fields[-1].labels = _list_verdicts()
            return
        for field in reversed(self.fields):
            spare = len(list(takewhile(_is_blank, reversed(field.labels))))
            if self._has_room(_SPARE_LABELS - spare):
                field.labels += [_blank(_LABEL) for _ in range(_SPARE_LABELS - spare)]

    @property
    def has_panels(self) -> bool:
        return not all(map(_is_blank, self.panels))

    @property
    def has_rates(self) -> bool:
        return not all(map(_is_blank, self.rates))

    def write(self) -> str:
        """As TOML, not yet checked. A stored field whose key was emptied is removed."""
        stored, codebook, fields = parse_toml(self.source), parse_codebook(self.source), []
        for index, field in enumerate(self.fields):
            old = stored["fields"][index] if index < len(stored.get("fields", ())) else {}
            if not (field.is_blank or (old and not field.own["key"].strip())):
                known = {label.code: label for label in codebook.fields[index].labels} if old else {}
                fields.append(_write_field(field, old, known, f"field {index + 1}"))
        for number, row in enumerate(self.panels, 1):
            if not (_is_blank(row) or row["attribute"].strip()):
                raise Refusal(f"Panel {number} has no column. Name the one that it shows, or empty its heading.")
        lists = {
            "panels": [_update({}, row) for row in self.panels if not _is_blank(row)],
            "rates": self._write_rates(stored.get("rates", []), codebook),
        }
        tables = _update(stored, self.own) | {"fields": fields} | lists
        tables["rubric"] = _update(stored.get("rubric", {}), {name: self.rubric[name] for name in _RUBRIC[1:]})
        unused = {name for name, rows in lists.items() if not rows} | {"rubric" * (not self.rubric["used"])}
        unused |= {"fields"} if self.rubric["used"] and not fields else set()
        return rewrite_toml(self.source, {name: table for name, table in tables.items() if name not in unused})

    def _write_rates(self, stored: list[Table], codebook: Codebook) -> list[Table]:
        """Those against gold keep their places."""
        typed, rates = iter(self.rates), []
        for table, rate in zip(stored, codebook.rates, strict=True):
            rates.append(table if rate.all_pairs else _write_rate(next(typed, _blank(_RATE)), table, rate))
        return list(filter(None, [*rates, *(_write_rate(row, {}, None) for row in typed)]))

    def _has_room(self, labels: int) -> bool:
        """Django turns away a request with more inputs than this, and all that was typed with it."""
        rows = [self.own, self.rubric, *self.panels, *self.rates]
        rows += [row for field in self.fields for row in (field.own, *field.labels)]
        return bool(
            sum(map(len, rows)) + len(_LABEL) * labels + _OTHER_INPUTS <= settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
        )


def _blank(names: tuple[str, ...]) -> Row:
    return dict.fromkeys(names, "")


def _list_verdicts() -> list[Row]:
    names = ("A is better", "Tie", "B is better")
    return [_blank(_LABEL) | {"code": code, "name": name} for code, name in zip(VERDICTS, names, strict=True)]


def _is_blank(row: Row) -> bool:
    """A tick or a choice alone says nothing."""
    return not "".join(text for name, text in row.items() if name not in ("scale", "off_scale")).strip()


def _list_words(field: FieldRows) -> list[Row]:
    return [field.own, *(row for row in field.labels if not _is_blank(row))]


def _spell(part: object, names: tuple[str, ...]) -> Row:
    return {name: getattr(part, name) for name in names}


def _spell_field(field: Field, table: Table) -> Row:
    numbers = map(str, (*table.get("range", ("", "")), table.get("tolerance", "")))
    scale = "multiple" if table.get("multiple") else field.scale
    return _spell(field, _WORDS) | {"scale": scale} | dict(zip(_NUMBERS, numbers, strict=True))


def _spell_label(label: Label) -> Row:
    return _spell(label, _LABEL[:3]) | {"aliases": "; ".join(label.aliases), "off_scale": _TICKED * label.off_scale}


def _spell_rate(rate: Rate) -> Row:
    return _spell(rate, _RATE[:2]) | {"field": rate.field or "", "label": "; ".join(rate.label)}


def _write_field(field: FieldRows, old: Table, known: dict[str, Label], which: str) -> Table:
    """Inputs that its scale has no use for are hidden on the page, so they are not read."""
    own, labels = field.own, []
    scale, words = own["scale"], {name: own[name] for name in _WORDS}
    for number, row in enumerate(field.labels, 1):
        if _is_blank(row):
            continue
        if not (code := row["code"].strip() or row["name"].strip()):
            raise Refusal(f"Label {number} of {which} has no code. Give it one, or remove it.")
        off_scale = {"off_scale": True} if row["off_scale"] and scale == "ordinal" else {}
        labels.append(_write_label(row | {"code": code}, known.get(code)) | off_scale)
    table = {name: value for name, value in old.items() if name not in ("multiple", "range", "tolerance", "labels")}
    if scale == "multiple":
        return _update(table, words | {"scale": ""}) | {"multiple": True, "labels": labels}
    table = _update(table, words | {"scale": scale})
    if scale == "interval":
        table |= _write_numbers(own, which)
    return table | ({"labels": labels} if labels or scale != "interval" else {})


def _write_numbers(own: Row, which: str) -> Table:
    given = {
        name: _read_number(own[name], f"{noun} of {which}") for name, noun in _NUMBERS.items() if own[name].strip()
    }
    ends = [given.pop(name) for name in ("lowest", "highest") if name in given]
    if len(ends) == 1:
        raise Refusal(f"The range of {which} has one end. Give both its lowest and its highest number, or neither.")
    return ({"range": ends} if ends else {}) | given


def _read_number(text: str, what: str) -> float:
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise Refusal(f"The {what}, {text.strip()[:40]!r}, is not a number. Write it like 5 or 0.5.")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _write_label(row: Row, old: Label | None) -> Table:
    label = _update(_spell(old, _LABEL[:3]) if old else {}, {name: row[name] for name in _LABEL[:3]})
    aliases = _split(row["aliases"], old.aliases if old else ())
    return label | ({"aliases": aliases} if aliases else {})


def _write_rate(row: Row, table: Table, old: Rate | None) -> Table:
    """Empty for a blank row, and for a stored rate whose key was emptied."""
    if _is_blank(row) or (old and not row["key"].strip()):
        return {}
    if not (codes := _split(row["label"], old.label if old else ())) or not row["key"].strip():
        raise Refusal("A pass rate needs a key, and the codes of the labels that count. Give both, or empty its row.")
    return _update(table, {name: row[name] for name in _RATE[:3]}) | {"label": codes}


def _split(typed: str, old: tuple[str, ...]) -> list[str]:
    untouched = typed.strip() == "; ".join(old)  # one may itself hold a semicolon
    return [*old] if untouched else [part.strip() for part in typed.split(";") if part.strip()]


def _update(table: Table, typed: Row) -> Table:
    """Text that differs only in the space around it stays as it was, or the review would call it reworded."""
    changed = {name: text.strip() for name, text in typed.items() if text.strip() != table.get(name, "").strip()}
    return {name: value for name, value in (table | changed).items() if value != ""}
