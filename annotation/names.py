"""Names of raters and rounds: which are allowed, and which one a name means."""

from collections.abc import Iterable, Sequence
from itertools import count

from annotation.errors import NotFound, Refusal, suggest
from annotation.matching import find_spelling
from annotation.messages import Option
from annotation.models import Rater, Round, Study

FINAL = "final"
# A wide export names a column for each rater, beside these.
_RESERVED = {
    *("item", "case", "split", "system", "condition", "repeat", "gold", "prompt", "response"),
    *(FINAL, "final_origin", "generation_failed", "chosen", "chosen_from"),
}


def check_rater_name(name: str) -> str:
    if name.casefold() in _RESERVED:
        raise Refusal(f"{name!r} is a reserved word and cannot name a rater. Choose another name.")
    if not 0 < len(name) <= 150 or name != name.strip() or not name.isprintable() or "," in name:
        raise Refusal(f"{name[:80]!r} cannot name a rater. Use up to 150 characters and no commas.")
    if split_version(name)[1] is not None:
        raise Refusal(f"{name!r} cannot name a rater, because NAME@2 means a mapper's second version.")
    return name


def list_raters(study: Study) -> list[Rater]:
    return list(study.raters.order_by("id"))


def pick_rater(raters: Sequence[Rater], name: str) -> Rater:
    """`gpt` is that mapper's newest version, and `gpt@2` pins one."""
    base, version = split_version(name)
    spelled = find_spelling(base, (rater.name for rater in raters))
    matches = [rater for rater in raters if rater.name == spelled and version in (None, rater.version)]
    if not matches:
        raise NotFound(f"There is no rater {name!r}. {suggest(name, (title_rater(raters, r) for r in raters))}")
    return max(matches, key=lambda rater: rater.version)


def pick_mapper(raters: Sequence[Rater], name: str) -> Rater:
    rater = pick_rater(raters, name)
    if rater.kind != Rater.Kind.MAPPER:
        raise Refusal(f"{name!r} is a coder, and this needs a mapper.")
    return rater


def title_rater(raters: Sequence[Rater], rater: Rater) -> str:
    """The name, with the version once there are several."""
    several = any(other.name == rater.name and other.version != rater.version for other in raters)
    return f"{rater.name}@{rater.version}" if several else rater.name


def split_version(name: str) -> tuple[str, int | None]:
    base, _, version = name.rpartition("@")
    return (base, int(version)) if base and version.isdecimal() else (name, None)


def pick_round(rounds: Iterable[Round], name: str) -> Round:
    named = {round.name: round for round in rounds}
    if name not in named:
        draw = Option("Draw it first with `adjudica sample`.", "Draw it first, on the Rounds page.")
        raise NotFound(f"There is no round {name!r}. ", suggest(name, named) if named else draw)
    return named[name]


def name_round(rounds: Iterable[Round], stem: str) -> str:
    """A name that none of them has."""
    taken = {round.name.casefold() for round in rounds}
    return next(
        name for number in count(1) if (name := f"{stem}-{number}" if number > 1 else stem).casefold() not in taken
    )
