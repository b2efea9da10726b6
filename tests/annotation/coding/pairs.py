"""Pairs whose better side can be told from its text."""

from itertools import count

from annotation.blinding import find_swapped
from annotation.models import Response
from tests.builders import make_pair

GOOD, BAD = "A **good** answer.", "A bad answer."
CLARITY = '[[fields]]\nkey = "clarity"\nlabels = ["A", "tie", "B"]\n'


def prefer(shown, text=GOOD, field="preference"):
    """The verdict for that text, as the API showed the pair."""
    return {field: "AB"[[shown["response_a"], shown["response_b"]].index(text)]}


def make_seen_pair(study, item="i1", texts=(GOOD, BAD), **swapped):
    """Side A is the good one. `swapped` says who is shown it second, and who first; `lead` is the answers' page."""
    pair = make_pair(study, item, texts=texts)
    Response.objects.filter(pk=pair.side_a_id).update(handle=0)
    for handle in count(1):
        Response.objects.filter(pk=pair.side_b_id).update(handle=handle)
        if all(bool(find_swapped(study, [pair.pk], "" if k == "lead" else k)) == v for k, v in swapped.items()):
            return pair
