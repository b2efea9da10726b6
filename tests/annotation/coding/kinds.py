"""A small study of each kind of field, for the desk, the room and workbooks."""

from annotation.models import Item
from tests.builders import make_response, make_study

STARS = '[[fields]]\nkey = "stars"\nscale = "interval"\nlabels = [0, 1, 2, 3]\ntolerance = 1\n'
PERCENT = '[[fields]]\nkey = "percent"\nscale = "interval"\nrange = [0, 100]\n'
ERRORS = '[[fields]]\nkey = "errors"\nmultiple = true\nlabels = ["entity", "grammar", "link"]\n'
PANEL = '[[panels]]\nattribute = "source"\nname = "Source article"\n'
RUBRIC = "[rubric]\n"


def make_rubric_study(*sizes, codebook=RUBRIC):
    """Item N has a response `Answer N.`, and criteria from `Item N says <b>1</b>.` on."""
    study = make_study(codebook=codebook)
    responses = [make_response(study, f"i{n}", text=f"Answer {n}.") for n in range(len(sizes))]
    for n, size in enumerate(sizes):
        rubric = [{"criterion": f"Item {n} says <b>{k}</b>.", "points": 5, "tags": []} for k in range(1, size + 1)]
        Item.objects.filter(study=study, key=f"i{n}").update(rubric=rubric, attributes={"source": f"<i>Source {n}"})
    return study, responses


def grade(marks):
    """`+` is met, and `-` is not."""
    return {f"criterion_{n}": "met" if mark == "+" else "not met" for n, mark in enumerate(marks, 1)}
