"""What ties fields together: rules between their labels, and groupings derived from one."""

from collections.abc import Callable, Mapping

import pydantic

from annotation.codebook.choice import ChoiceField, as_choice
from annotation.codebook.fields import NO_ANSWER, Codes, Field, Key, Label, Part
from annotation.errors import Refusal, suggest
from annotation.messages import Message, Option

FindField = Callable[[str], Field]


def _check_codes(field: ChoiceField, codes: tuple[str, ...]) -> None:
    for code in codes:
        if code not in field.codes:
            raise Refusal(f"{field.key!r} has no label code {code!r}. {suggest(code, field.codes)}")


class Rule(Part):
    """When any field in `when` has one of its codes, every field in `then` must. With `exactly`, only then.

    `unless` turns the condition round. A rule says nothing while one of its fields has no label.
    """

    when: dict[Key, Codes] = {}
    unless: dict[Key, Codes] = {}
    then: dict[Key, Codes] = pydantic.Field(min_length=1)
    exactly: bool = False

    @property
    def keys(self) -> list[str]:
        return list({**self.when, **self.unless, **self.then})

    def check(self, find_field: FindField) -> None:
        if bool(self.when) == bool(self.unless):
            raise Refusal("a rule takes either `when` or `unless`")
        for key, codes in (*self.when.items(), *self.unless.items(), *self.then.items()):
            _check_codes(as_choice(find_field(key)), codes)

    def is_broken_by(self, values: Mapping[str, str | None]) -> bool:
        if any(values.get(key) in (None, NO_ANSWER) for key in self.keys):
            return False
        applies = any(values[key] in codes for key, codes in (self.when or self.unless).items()) == bool(self.when)
        follows = all(values[key] in codes for key, codes in self.then.items())
        return applies != follows if self.exactly else applies and not follows

    def describe(self, find_field: FindField) -> Message:
        """By the fields' keys, as mappers and files name them, unless on a page. A mapper's hash covers these words."""
        return Message(Option(self._word(find_field, lambda field: field.key), self.explain(find_field)))

    def explain(self, find_field: FindField) -> str:
        """By the names that people see."""
        return self._word(find_field, lambda field: field.title)

    def _word(self, find_field: FindField, name: Callable[[Field], str]) -> str:
        def spell(tests: dict[str, tuple[str, ...]], verb: str, joint: str) -> str:
            return joint.join(
                f"{name(find_field(key))} {verb} {' or '.join(f'“{find_field(key).title_of(code)}”' for code in codes)}"
                for key, codes in tests.items()
            )

        condition = spell(self.when, "is", " or ") or spell(self.unless, "is not", " and ")
        return f"{spell(self.then, 'must be', ' and ')} {'exactly ' * self.exactly}when {condition}."


class Grouped(ChoiceField):
    derived = True


class Grouping(Part):
    """A coarser view of one field. No one codes it: its labels follow from that field's."""

    key: Key
    name: str = ""
    field: Key
    groups: dict[str, Codes] = pydantic.Field(min_length=2)

    @property
    def title(self) -> str:
        return self.as_field().title

    def check(self, find_field: FindField) -> None:
        field, grouped = as_choice(find_field(self.field)), [code for codes in self.groups.values() for code in codes]
        _check_codes(field, tuple(grouped))
        if wrong := [code for code in field.codes if grouped.count(code) != 1]:
            raise Refusal(f"the grouping {self.key!r} must put {wrong[0]!r} in exactly one group")
        self.as_field()

    def as_field(self) -> ChoiceField:
        return Grouped(key=self.key, name=self.name, labels=tuple(Label(code=name) for name in self.groups))

    def positions(self, field: Field) -> list[int]:
        """For each of the field's outcomes, its position in the outcomes of `as_field()`."""
        groups = {code: index for index, codes in enumerate(self.groups.values()) for code in codes}
        return [groups.get(code, len(self.groups)) for code in as_choice(field).outcomes]
