"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches

from annotation.messages import Message, Part

_REPLACE = "To replace their change with yours, save again."


class Refusal(Exception):
    """A request that was not carried out. The message names the cause and the remedy."""

    def __init__(self, *parts: Part) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class NotFound(Refusal):
    """A refusal because something named does not exist."""


class Frozen(Refusal):
    """A refusal because the study is frozen."""


class Conflict(Refusal):
    """A save that was made over a version that has since changed. Sent again with `stamp`, it replaces that one."""

    def __init__(self, who: str, what: str, changes: Iterable[str], stamp: str, again: str = _REPLACE) -> None:
        headline = f"{who} changed {what} since you opened it, so yours is not saved."
        super().__init__(Message("\n").join([headline, *changes, again]))
        self.stamp = stamp


def suggest(wrong: str, known: Iterable[str], limit: int = 12) -> str:
    """A sentence that offers the nearest known name, or lists the names when none is near."""
    names = {name.casefold(): name for name in known if name}
    is_word = any(map(str.isalpha, wrong))  # -1 is near to 1 only in spelling
    if is_word and (near := get_close_matches(wrong.casefold(), names, n=1)):
        return f"Did you mean {names[near[0]]!r}?"
    if not names:
        return "There are none yet."
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return f"Choose from: {', '.join(list(names.values())[:limit])}{more}."
