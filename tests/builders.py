"""Short ways to put a study in the state that a test needs."""

import zlib

from rest_framework.test import APIClient

from adjudica.resources import FIXTURES
from annotation.accounts.credentials import make_token
from annotation.accounts.members import add_member, ensure_user
from annotation.codebook.pairs import name_pair
from annotation.coding.answers import Answer, store_answer
from annotation.coding.claims import claim_next, coding_as
from annotation.models import Decision, Item, Rater, Rating, Response
from annotation.rounds.design import Draw
from annotation.rounds.sampling import RoundOptions, draw_round
from annotation.studies import create_study

CODEBOOK = """
name = "Urgency"
instructions = "Code the next step."

[[fields]]
key = "urgency"
scale = "ordinal"
labels = [
  { code = "home", name = "Self-care", definition = "No visit." },
  { code = "visit", name = "Appointment" },
  { code = "now", name = "Emergency" },
]

[[rates]]
key = "missed"
gold = ["now"]
label = ["home", "visit"]
"""
SCORE = '[[fields]]\nkey = "score"\nscale = "interval"\nrange = [-10, 10]\ntolerance = 3\n'
SECOND_FIELD = '[[fields]]\nkey = "tone"\nlabels = ["calm", "alarmed"]\n'


def make_study(name="trial", codebook=CODEBOOK):
    return create_study(name, codebook)


def make_response(study, item="i1", system="alpha", text="Rest at home.", gold=None, case="", prompt=None, **columns):
    turns = [{"role": "user", "text": prompt or "My head hurts."}]
    defaults = {"gold": gold.split("/") if gold else [], "case": case, "turns": turns}
    row, _ = Item.objects.get_or_create(study=study, key=item, defaults=defaults)
    return Response.objects.create(study=study, item=row, system=system, text=text, **columns)


def make_responses(study, items=3, systems=("alpha",), gold="home"):
    return [
        make_response(study, f"i{number}", system, f"Answer {index * items + number}.", gold)
        for index, system in enumerate(systems)
        for number in range(items)
    ]


def make_pair_study(name="arena"):
    return create_study(name, (FIXTURES / "codebooks" / "preference.toml").read_text())


def make_pair(study, item="i1", a="alpha", b="beta", texts=None, gold=None, case="", **columns):
    """Makes the sides too, unless the study has them. `columns` are those that the three rows share."""
    texts = texts or [f"Answer {zlib.crc32(f'{item} {system}'.encode())}." for system in (a, b)]
    side_a, side_b = (
        Response.objects.filter(study=study, item__key=item, system=system, **columns).first()
        or make_response(study, item, system, text, case=case, **columns)
        for system, text in zip((a, b), texts, strict=True)
    )
    sides = {"side_a": side_a, "side_b": side_b, "pair_gold": gold and gold.split("/")}
    return Response.objects.create(study=study, item=side_a.item, system=name_pair(a, b), **sides, **columns)


def make_member(study, name, role="coder"):
    return add_member(study, ensure_user(name), role)


def rate(response, name, code, kind="coder", **columns):
    """`code` is the scored field's (None for a mapper's failure), or a dict for several fields."""
    study = response.study
    rater, _ = Rater.objects.get_or_create(study=study, name=name, kind=kind)
    values = code if isinstance(code, dict) else {study.codebook.primary.key: code}
    return Rating.objects.create(response=response, rater=rater, version=study.version, values=values, **columns)


def decide(response, code):
    study = response.study
    return Decision.objects.create(
        response=response, version=study.version, field=study.codebook.primary.key, code=code
    )


def make_round(study, name="main", coders=2, **options):
    names = ("rule", "practice", "pass_mark", "tuning", "overlap", "confirm")
    terms = {key: options.pop(key) for key in names if key in options}
    return draw_round(study, name, Draw(**options), RoundOptions(coders=coders, **terms))


def api_client(member):
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {make_token(member.user)}")
    return client


def code_next(member, code, **answer):
    """Claims the member's next slot and answers it. Gives the rating."""
    values = code if isinstance(code, dict) else {member.study.codebook.primary.key: code}
    return save_answer(member, claim_next(member).key, Answer(values, **answer))[1]


def sign_in(client, member):
    member.user.refresh_from_db()
    client.force_login(member.user, "annotation.accounts.sessions.PasswordBackend")
    return client


def save_answer(member, key, answer):
    with coding_as(member):
        return store_answer(member, key, answer)
