"""Serializers from type hints, for requests and replies.

One shape both writes a reply and describes it, so it is also an allow-list. In a request, a misspelt name is refused:
ignoring `dryrun` would do the real thing.
"""

import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from django.utils.datastructures import MultiValueDict
from rest_framework import serializers

from annotation.errors import suggest
from annotation.text import split_names, storable

Shape = type[serializers.Serializer[Any]]

_PLAIN: dict[Any, Any] = {
    str: serializers.CharField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
    bool: serializers.BooleanField,
    datetime: serializers.DateTimeField,
    dict: serializers.DictField,
}
LARGEST = 2**53 - 1  # which every JSON reader holds exactly


def shape(title: str, /, **members: Any) -> Shape:
    """Each member is a serializer field, a type hint, another shape, or `[shape]` for a list of them."""
    return type(title, (serializers.Serializer,), {name: _make_field(hint) for name, hint in members.items()})


@cache
def shape_of(record: type) -> Shape:
    return shape(record.__name__, **get_type_hints(record))


@cache
def page_of(row: Shape) -> Shape:
    return shape(f"{row.__name__}Page", count=int, next=str | None, previous=str | None, results=[row])


def _make_field(hint: Any, **options: Any) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if isinstance(hint, serializers.Field):
        return hint
    if isinstance(hint, list) or origin is list:
        return serializers.ListField(child=_make_field((parts or hint)[0]), **options)
    if origin in (Union, UnionType):
        (only,) = set(parts) - {NoneType}
        return _make_field(only, allow_null=True)
    if origin is dict:
        return serializers.DictField(child=_make_field(parts[1]), **options)
    if origin is Literal:
        return serializers.ChoiceField(parts, **options)
    if isinstance(hint, type) and is_dataclass(hint):
        return shape_of(hint)(**options)
    return _PLAIN.get(hint, hint)(**options)


class Number(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if not math.isfinite(number := super().to_internal_value(data)):
            self.fail("invalid")
        return number


class Names(serializers.CharField):
    """Names with commas between them, as on the command line."""

    def run_validation(self, data: Any = serializers.empty) -> Any:
        if not isinstance(text := super().run_validation(data), str):
            return text
        if not (names := split_names(text)):
            raise serializers.ValidationError("Give one name, or several with commas between them.")
        return names


class TextByName(serializers.DictField):
    child = serializers.CharField(allow_blank=True, max_length=20_000)

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        given = super().to_internal_value(data)
        if any(storable(name) != name for name in given):
            raise serializers.ValidationError("A name holds a NUL or half a character. Take it out.")
        return given


def text(help: str = "", default: str | None = "") -> serializers.CharField:
    return serializers.CharField(default=default, allow_blank=default == "", max_length=2000, help_text=help)


def flag(help: str) -> serializers.BooleanField:
    return serializers.BooleanField(default=False, help_text=help)


def whole(help: str, default: int | None = None, low: int = 1, high: int = LARGEST) -> serializers.IntegerField:
    return serializers.IntegerField(
        default=default, allow_null=default is None, min_value=low, max_value=high, help_text=help
    )


def read_input(shape: Shape, given: Any) -> dict[str, Any]:
    fields = shape().fields
    if isinstance(given, MultiValueDict):
        lists = {name for name, field in fields.items() if isinstance(field, serializers.ListField)}
        if twice := [name for name, values in given.lists() if len(values) > 1 and name not in lists]:
            raise serializers.ValidationError(f"{twice[0][:80]!r} is given twice. Keep one.")
        given = {name: values if name in lists else values[0] for name, values in given.lists()}
    if not isinstance(given, Mapping):
        raise serializers.ValidationError("Send a JSON object.")
    if unknown := [name[:80] for name in given if name not in fields]:
        hint = suggest(unknown[0], fields) if fields else "Leave it out."
        raise serializers.ValidationError(f"This request takes no {unknown[0]!r} there. {hint}")
    checked = shape(data=given)
    checked.is_valid(raise_exception=True)
    return dict(checked.validated_data)
