"""A study whose mapper errs in a way that a worked example mends."""

import json
import re

from annotation.models import Response
from tests.builders import decide, make_response, make_round
from tests.fake_llm import completion

TEXTS = {
    "lips-1": ("Blue lips? Go.", "now"),
    "lips-2": ("With blue lips, hurry.", "now"),
    "lips-3": ("Those lips need help.", "now"),
    "rash": ("Have the rash seen.", "visit"),
    "balm": ("Dry lips want balm.", "home"),
    "rest": ("Rest.", "home"),
}


def learn(request):
    """Says `home`, unless an example about lips has taught it otherwise."""
    *start, last = (message["content"] for message in request.body["messages"])
    taught = re.search(r'lips[^\n]*\nEND [^\n]*\nCorrect labels: \{"urgency": "(\w+)"', "".join(start))
    return completion({"rationale": "Guessed.", "urgency": taught[1] if taught and "lips" in last else "home"})


def make_pilot(study):
    """Gives each item's handle. The final labels are decisions, so the round itself holds no rating."""
    made = {item: make_response(study, item, text=text) for item, (text, _) in TEXTS.items()}
    make_round(study, "pilot", tuning=True)
    for item, response in made.items():
        decide(response, TEXTS[item][1])
    return {item: f"{response.handle:016x}" for item, response in made.items()}


def find_item(item):
    return Response.objects.get(item__key=item, study__name="trial")


def read_json(run, *command):
    return json.loads(run(*command, "--json"))
