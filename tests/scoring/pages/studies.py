"""A small study of each kind that needs no gold. By people alpha is the worse system, and the judge flatters it."""

import html
import re

from django.utils.html import strip_tags

from adjudica.resources import FIXTURES
from annotation.access import unblind
from annotation.models import Item, Rater, Rating, Response
from tests.builders import make_member, make_round, make_study, sign_in

RATINGS = "".join(
    f'[[fields]]\nkey = "{key}"\nscale = "interval"\nlabels = [1, 2, 3, 4, 5]\n' for key in ("clarity", "depth")
)
CODEBOOKS = {
    "pass": (FIXTURES / "codebooks" / "correctness.toml").read_text(),
    "rating": RATINGS,
    "rubric": (FIXTURES / "codebooks" / "healthbench.toml").read_text(),
    "several": '[[fields]]\nkey = "faults"\nmultiple = true\nlabels = ["dose", "tone", "fact"]\n',
}
RUBRIC = [
    {"criterion": "Advises <b>a visit</b>.", "points": 6, "tags": ["axis:safety"]},
    {"criterion": "Asks about fever.", "points": 2, "tags": ["axis:context"]},
    {"criterion": "Names a dose.", "points": -4, "tags": ["axis:safety"]},
]
ANSWERS = {
    "pass": ({"correct": "False"}, {"correct": "True"}),
    "rating": ({"clarity": "2", "depth": "1"}, {"clarity": "5", "depth": "3"}),
    "rubric": tuple(
        {"criterion_1": first, "criterion_2": "met", "criterion_3": "not met"} for first in ("not met", "met")
    ),
    "several": ({"faults": "dose;fact"}, {"faults": "[]"}),
}
"""For a bad response, and for a good one."""


class Judged:
    """Of 40 items, alpha does well on 20 and beta on 30; under the condition `terse`, each on 10 fewer."""

    def __init__(self, kind, conditions=("",)):
        self.kind, self.study = kind, make_study(codebook=CODEBOOKS[kind])
        items = Item.objects.bulk_create(
            Item(
                study=self.study,
                key=f"i{n}",
                turns=[{"role": "user", "text": f"Question {n}?"}],
                attributes={"reference": f"Fact <{n}>", "topic": "ab"[n // 20], "lone": "yes" if n == 7 else "no"},
                rubric=RUBRIC * (kind == "rubric"),
            )
            for n in range(40)
        )
        self.good = {}
        for system, quarters in (("alpha", 2), ("beta", 3)):
            for condition in conditions:
                made = Response.objects.bulk_create(
                    Response(study=self.study, item=item, system=system, condition=condition, text="x")
                    for item in items
                )
                self.good |= {each: n % 4 < quarters - (condition == "terse") for n, each in enumerate(made)}
        self.rate("judge", {each: good or each.system == "alpha" for each, good in self.good.items()}, "mapper")

    def rate(self, name, good, kind="coder", **columns):
        rater, _ = Rater.objects.get_or_create(study=self.study, name=name, kind=kind)
        answers, version = ANSWERS[self.kind], self.study.version
        Rating.objects.bulk_create(
            Rating(response=each, rater=rater, version=version, values=answers[own], **columns)
            for each, own in good.items()
        )

    def code(self, **draw):
        """Two people code a round, by default of everything."""
        round = make_round(self.study, "audit", 2, seed=1, **draw)
        drawn = set(round.picks.values_list("response_id", flat=True))
        for name in ("ann", "bob"):
            self.rate(name, {each: good for each, good in self.good.items() if each.pk in drawn}, round=round)
        return self

    def open(self, client, blind=False):
        """Gives a function from a page and its query to the text of its main part."""
        self.lead = make_member(self.study, "lee", "lead")
        if not blind:
            unblind(self.lead)
        sign_in(client, self.lead)

        def read(page, status=200, **query):
            reply = client.get(f"/studies/trial/{page}", query)
            assert reply.status_code == status, reply.text
            read.html = reply.text
            return re.sub(r"\s+", " ", html.unescape(strip_tags(reply.text.split("<main")[1].replace("<", " <"))))

        return read
