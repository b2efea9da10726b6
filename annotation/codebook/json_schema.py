"""Turns a JSON schema file, {"fields": [{"key", "type", "allowed"}]}, into a codebook of prompts."""

import json
import tomllib
from collections.abc import Mapping
from typing import Any

import tomli_w

from annotation.codebook.schema import Codebook
from annotation.errors import Refusal
from annotation.text import count_of

_NOTE = "# Note: "
_SHAPE = '{"fields": [{"key": "risk", "type": "string", "allowed": ["Low", "High"]}]}'

Table = dict[str, Any]


def convert_schema(text: str, name: str, known: Mapping[str, str]) -> str:
    """TOML source. A schema has no scales or rules, so they come from the `known` codebook that fits it best."""
    fields = [_read_field(entry, number, name) for number, entry in enumerate(_list_fields(text, name), 1)]
    draft: Table = {"subject": "prompt", "fields": fields}
    notes = ["This codebook was made from a JSON schema, and codes prompts."]
    matches = {title: _match_fields(fields, source) for title, source in known.items()}
    if best := max(filter(matches.__getitem__, matches), key=lambda title: len(matches[title]), default=None):
        draft = _borrow(draft, known[best], matches[best])
        notes.append(
            f"{len(matches[best])} of its {count_of(len(fields), 'field')} match the built-in {best}, so they take "
            f"its names, hints and scales, with {count_of(len(draft['rules']), 'rule')} "
            f"and {count_of(len(draft['groupings']), 'grouping')}."
        )
    if not best or len(matches[best]) < len(fields):
        notes.append(
            f"{'The other' if best else 'Its'} fields are nominal, with no rules, until you edit the codebook."
        )
    tables = {key: part for key, part in draft.items() if part}
    return "".join(f"{_NOTE}{note}\n" for note in notes) + tomli_w.dumps(tables, multiline_strings=True)


def read_notes(source: str) -> list[str]:
    """What the conversion decided, for the person who gave the file."""
    return [line.removeprefix(_NOTE) for line in source.split("\n") if line.startswith(_NOTE)]


def _list_fields(text: str, name: str) -> list[Any]:
    try:
        schema = json.loads(text)
        json.dumps(schema, ensure_ascii=False).encode()  # JSON can spell half a character, which TOML cannot
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{name} is not valid JSON: {error}.") from error
    if not isinstance(fields := schema.get("fields"), list) or not fields:
        raise Refusal(f"{name} has no list of fields. A schema looks like {_SHAPE}.")
    return fields


def _read_field(entry: Any, number: int, name: str) -> Table:
    if not isinstance(entry, dict) or not isinstance(key := entry.get("key"), str):
        raise Refusal(f"Field {number} of {name} has no key. A schema looks like {_SHAPE}.")
    allowed = entry.get("allowed")
    if not isinstance(allowed, list) or not all(isinstance(label, str | int) for label in allowed):
        raise Refusal(
            f'The field {key[:80]!r} of {name} needs "allowed": a list of its labels, as text or whole numbers.'
        )
    return {"key": key, "labels": [label if isinstance(label, str) else json.dumps(label) for label in allowed]}


def _match_fields(fields: list[Table], source: str) -> set[str]:
    """The keys of the fields that the codebook also has, with the same labels."""
    codebook = Codebook.model_validate(tomllib.loads(source))
    codes = {field.key: sorted(field.domain) for field in codebook.fields if codebook.subject == "prompt"}
    return {field["key"] for field in fields if codes.get(field["key"]) == sorted(field["labels"])}


def _borrow(draft: Table, source: str, keys: set[str]) -> Table:
    lender = tomllib.loads(source)
    fields, rules = {field["key"]: field for field in lender["fields"]}, lender.get("rules", [])
    taken = {field["key"].casefold() for field in draft["fields"]}
    whole = len(keys) == len(fields) == len(draft["fields"])
    return {
        **{key: lender.get(key) for key in ("name", "instructions", "report_by") if whole},
        **draft,
        "fields": [fields[field["key"]] if field["key"] in keys else field for field in draft["fields"]],
        "rules": [rule for rule in rules if {*rule.get("when", ()), *rule.get("unless", ()), *rule["then"]} <= keys],
        "groupings": [
            g for g in lender.get("groupings", []) if g["field"] in keys and g["key"].casefold() not in taken
        ],
    }
