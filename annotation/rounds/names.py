from collections.abc import Iterable
from itertools import count

from annotation.errors import NotFound, suggest
from annotation.models import Round


def pick_round(rounds: Iterable[Round], name: str) -> Round:
    named = {round.name: round for round in rounds}
    if name not in named:
        hint = suggest(name, named) if named else "Draw it first with `adjudica sample`."
        raise NotFound(f"There is no round {name!r}. {hint}")
    return named[name]


def name_round(rounds: Iterable[Round], stem: str) -> str:
    """A name that none of them has."""
    taken = {round.name.casefold() for round in rounds}
    return next(
        name for number in count(1) if (name := f"{stem}-{number}" if number > 1 else stem).casefold() not in taken
    )
