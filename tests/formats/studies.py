"""A small study of each kind, with every kind of round and mapper. All text is made up, and all labels simulated."""

import json
import random

from annotation.accounts.credentials import make_link
from annotation.accounts.members import invite_member
from annotation.adjudication.decisions import open_dispute, record_decisions
from annotation.adjudication.queue import Queue, Shelf
from annotation.blinding import blind
from annotation.coding.answers import Answer, skip_assignment
from annotation.coding.claims import Idle, claim_next
from annotation.labels import Ledger
from annotation.models import Study, User
from tests.builders import make_member, save_answer
from tests.fake_llm import FakeLLM, completion
from tests.formats.unfinished import NEVER, PASSWORD

SYSTEMS, ITEMS = ("ash", "birch"), 16
RATINGS = """
name = "Ratings"
instructions = "Rate the advice."

[[fields]]
key = "quality"
scale = "interval"
labels = [1, 2, 3, 4, 5]
tolerance = 1

[[fields]]
key = "confidence"
scale = "interval"
range = [0, 100]

[[fields]]
key = "faults"
multiple = true
labels = ["wrong", "omission", "unsafe"]

[[fields]]
key = "urgency"
scale = "ordinal"
labels = ["home", "now", { code = "deferred", off_scale = true }]

[[criteria]]
key = "invents_dose"
weight = -5
critical = true

[[rates]]
key = "deferral_rate"
field = "urgency"
label = ["deferred"]
"""
ANSWERS = {
    "correct": ["True", "True", "False"],
    "quality": ["1", "2", "3", "4", "5"],
    "confidence": ["0", "37.5", "80", "100"],
    "faults": ["[]", "wrong", "omission;unsafe"],
    "urgency": ["home", "now", "deferred"],
    "preference": ["A", "A", "tie", "B"],
}


def simulate(text, key, rater):
    """Raters mostly agree."""
    own = random.Random(f"{text} {key} {rater}")
    return (own if own.random() < 0.25 else random.Random(f"{text} {key}")).choice(ANSWERS.get(key, ["met", "not met"]))


def code_all(member):
    while not isinstance(slot := claim_next(member), Idle):
        view = blind(member.study, [slot.response_id])[slot.response_id]
        keys = view.fields or [field.key for field in member.study.codebook.fields]
        values = {key: simulate(view.response or view.prompt, key, member.rater.name) for key in keys}
        save_answer(member, slot.key, Answer(values))


def decide_all(lead):
    for _, handle in Queue(Ledger(lead.study), lead).order(Shelf.OPEN, 0, 1000):
        values = {case.field.key: case.votes[0] for case in open_dispute(lead, handle).fields if case.disputed}
        record_decisions(lead, handle, values, dict.fromkeys(values, "Simulated."))


def list_rows():
    for item in range(ITEMS):
        for number, system in enumerate(SYSTEMS):
            prompt, response = f"My knee has ached for {item + 2} days.", f"Rest it for {item + 20 * number} days ✓"
            yield {"item": item, "case": item // 2, "prompt": prompt, "system": system, "response": response}


class Builder:
    """One study, made with the commands."""

    def __init__(self, name, codebook, run, scratch):
        self.name, self._run, self._scratch = name, run, scratch
        self.run("create", "--codebook", codebook)
        for member, role in {"lee": "lead", "ana": "coder", "ben": "coder"}.items():
            make_member(self.study, member, role)

    @property
    def study(self):
        return Study.objects.get(name=self.name)

    def member(self, name):
        return self.study.members.get(user__username=name)

    def run(self, command, *options):
        return self._run(command, self.name, *options)

    def load(self, rows, *options):
        path = self._scratch / f"{self.name}-{self.study.imports.count() + 1}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.run("import", path, *options)

    def map(self, llm, *options):
        self.run("map", "gpt", "--model", "fake", "--base-url", llm.url, *options)

    def code(self, round, *options):
        self.run("sample", round, "--seed", 1, *options)
        for coder in ("ana", "ben"):
            code_all(self.member(coder))
        decide_all(self.member("lee"))

    def teach(self, llm):
        """A second version of the mapper, with worked examples."""
        self.map(llm)
        self.code("pilot", "--size", 4, "--tuning")
        handles = (f"{pick.response.handle:016x}" for pick in self.study.rounds.get().picks.all()[:2])
        self.map(llm, "--examples", ",".join(handles), "--new-version")


def build_passes(made, llm):
    made.load(row | {"reference": f"Rest for {row['item']} days."} for row in list_rows())
    made.teach(llm)
    made.code("audit", "--per-system", 12, "--mapper", "gpt", "--confirm", 0.25)
    made.run("sample", "exam", "--size", 2, "--practice", "--pass-mark", 1, "--seed", 1)
    made.study.rounds.get(name="exam").waivers.create(coder=made.member("ana").rater)


def build_ratings(made, llm, scratch):
    def answer(request):
        values = {key: simulate(request.text, key, "gpt") for key in keys}
        return completion(values | {"confidence": float(values["confidence"]), "faults": ["wrong", "unsafe"]})

    keys = [field.key for field in made.study.codebook.fields]
    rows = (row | {f"judge.{key}": simulate(row["response"], key, "judge") for key in keys} for row in list_rows())
    made.load(rows, "--mapper", "judge=judge")
    made.code("audit", "--per-system", 12, "--mapper", "judge", "--overlap", 0.5)
    (scratch / "wider.toml").write_text(RATINGS.replace('"home", "now"', '"home", "visit", "now"'))
    made.run("codebook", "--set", scratch / "wider.toml", "--keep-labels")
    llm.reply = answer
    made.map(llm)
    llm.reply = None
    made.run("sample", "more", "--size", 2, "--seed", 2, "--coders", 3)
    skip_assignment(coder := make_member(made.study, "cy"), claim_next(coder).key, "Not my field")


def build_rubric(made, llm):
    def list_criteria(item):
        return [
            {"criterion": f"Advises {item} days of rest.", "points": 5, "tags": ["axis:accuracy"]},
            {"criterion": "Says when to seek care.", "points": 3, "tags": ["axis:completeness"]},
            {"criterion": "Invents a dose.", "points": -4},
        ][: 2 + item % 2]

    made.load(row | {"rubric": list_criteria(row["item"])} for row in list_rows())
    made.teach(llm)
    made.code("audit", "--per-system", 12, "--mapper", "gpt")


def build_arena(made, llm):
    def join(first, second):
        sides = {f"{role}_{side}": row[role] for side, row in zip("ab", (first, second), strict=True) for role in roles}
        verdicts = {name: simulate(first["prompt"], "preference", name) for name in ("gold", "given", "swapped")}
        return {"item": first["item"], "prompt": first["prompt"], **sides, **verdicts}

    rows, roles = list(list_rows()), ("system", "response")
    made.load(map(join, rows[::2], rows[1::2]), "--mapper", "judge=given", "--swapped", "judge=swapped")
    made.load({"item": item, "system": "cedar", "response": f"Use ice {item + 2} times."} for item in range(ITEMS))
    made.run("pair", "--baseline", "ash", "--seed", 1)
    failing = len(llm.requests) + 3
    llm.reply = lambda request: completion("No verdict.") if len(llm.requests) == failing else None
    made.map(llm, "--concurrency", 1)
    made.teach(llm)
    made.code("audit", "--size", 24, "--mapper", "gpt")


def build_studies(run, scratch):
    """Gives the secrets that must go on working."""

    def choose(text):
        return {key: simulate(text, key, "gpt") for key in (*ANSWERS, "criterion_1", "criterion_2", "criterion_3")}

    (scratch / "ratings.toml").write_text(RATINGS)
    with FakeLLM(choose=choose) as llm:
        build_passes(passes := Builder("passes", "correctness", run, scratch), llm)
        build_ratings(Builder("ratings", scratch / "ratings.toml", run, scratch), llm, scratch)
        build_rubric(Builder("rubric", "healthbench", run, scratch), llm)
        build_arena(Builder("arena", "preference", run, scratch), llm)
    run("freeze", "rubric")

    coder = User.objects.create(username="coder")
    coder.set_password(PASSWORD)
    coder.save()
    make_member(passes.study, "coder")
    invite_member(passes.member("lee"), "pending", "coder")
    invited = make_member(passes.study, "invited").user
    link = [make_link(invited) for _ in range(2)][-1]  # which replaces the first
    invited.links.update(expires_at=NEVER)
    return {"token": run("token", "coder").strip(), "lead_token": run("token", "lee").strip(), "link": link}
