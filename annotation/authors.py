"""Who made each version of a codebook or a mask list. The study's log is the record."""

import re

from annotation.models import Study
from annotation.text import join_words

CODEBOOK, MASKS = "changed the codebook", "changed masks"
"""The log's actions. Their details begin `version N`."""


def list_authors(study: Study, action: str) -> dict[int, str]:
    """By version number. The first version is the study's creator's."""
    authors = {}
    events = study.events.filter(action__in=("created", action)).order_by("id")
    for actor, detail in events.values_list("actor", "detail"):
        number = re.match(r"version (\d+)", detail)
        authors[int(number[1]) if number else 1] = actor or "someone on the command line"
    return authors


def name_authors_since(study: Study, action: str, number: int) -> str:
    """Those of the later versions, to open a sentence."""
    names = join_words([*dict.fromkeys(name for n, name in list_authors(study, action).items() if n > number)])
    return re.sub("^someone on ", "Someone on ", names) or "Someone"
