"""A study of pairs whose true verdicts are known. The judge flatters the weakest system."""

import html
import re
from itertools import combinations

import numpy as np
from django.utils.html import strip_tags

from annotation.access import unblind
from annotation.codebook.pairs import AS_GIVEN, SWAPPED, name_pair
from annotation.models import Item, Rater, Rating, Response
from tests.builders import make_member, make_pair_study, make_round, sign_in

SYSTEMS = ("alder", "birch", "cedar", "<b>elm")


class Arena:
    """On each item every match-up is played. Earlier systems are stronger, and `losers` never win."""

    def __init__(self, systems=SYSTEMS, items=40, matchups=None, losers=(), conditions=("",), gold=False, name="arena"):
        self.study = study = make_pair_study(name)
        random, matchups = np.random.default_rng(1), matchups or list(combinations(systems, 2))
        rows = Item.objects.bulk_create(
            Item(
                study=study, key=f"i{n}", turns=[{"role": "user", "text": f"Q{n}?"}], attributes={"topic": "xy"[n % 2]}
            )
            for n in range(items)
        )
        sides = Response.objects.bulk_create(
            Response(study=study, item=item, system=system, condition=condition, text="x" * random.integers(1, 50))
            for item in rows
            for system in systems
            for condition in conditions
        )
        sides = {(each.item, each.condition, each.system): each for each in sides}
        pairs, verdicts = [], []
        for item, condition, couple in ((i, c, m) for i in rows for c in conditions for m in matchups):
            a, b = couple[:: random.choice([1, -1])]
            lead = 2.5 * (systems.index(b) - systems.index(a)) / len(systems) + random.logistic()
            lead += 99 * ((b in losers) - (a in losers))
            verdicts.append("tie" if abs(lead) < 0.3 else "AB"[int(lead < 0)])
            own = {"side_a": sides[item, condition, a], "side_b": sides[item, condition, b], "condition": condition}
            pairs.append(Response(study=study, item=item, system=name_pair(a, b), **own))
            pairs[-1].pair_gold = verdicts[-1:] if gold else None
        self.truth, self.mapped = dict(zip(Response.objects.bulk_create(pairs), verdicts, strict=True)), {}
        weakest = [system for system in systems if system not in losers][-1]
        for pair, verdict in self.truth.items():
            own = [pair.side_a.system, pair.side_b.system]
            flattered = weakest in own and random.random() < 0.5
            self.mapped[pair] = "AB"[own.index(weakest)] if flattered else verdict

    def rate(self, name, verdicts, kind="coder", orders=(AS_GIVEN,), **columns):
        rater, _ = Rater.objects.get_or_create(study=self.study, name=name, kind=kind)
        version, given = self.study.version, {pair: {"preference": code} for pair, code in verdicts.items()}
        Rating.objects.bulk_create(
            Rating(
                response=pair,
                rater=rater,
                version=version,
                values=values,
                orders=dict.fromkeys(orders, values) or None,
                **columns,
            )
            for pair, values in given.items()
        )
        return self

    def judge(self, orders=(AS_GIVEN, SWAPPED)):
        return self.rate("judge", self.mapped, "mapper", orders)

    def code(self, **draw):
        """Two people code a round, by default of everything."""
        round = make_round(self.study, "audit", 2, seed=1, **draw)
        drawn = set(round.picks.values_list("response_id", flat=True))
        for name in ("ann", "bob"):
            self.rate(name, {pair: code for pair, code in self.truth.items() if pair.pk in drawn}, round=round)
        return self

    def count_wins(self, verdicts, system, opponent=None):
        """With the pairs played."""
        points = [
            {"A": 1, "tie": 0.5, "B": 0}[code] if own[0] == system else {"A": 0, "tie": 0.5, "B": 1}[code]
            for pair, code in verdicts.items()
            if system in (own := (pair.side_a.system, pair.side_b.system)) and opponent in (None, *own)
        ]
        return sum(points), len(points)

    def open(self, client):
        """Gives a function from a page of results and its query to the text of its main part."""
        unblind(lead := make_member(self.study, "lee", "lead"))
        sign_in(client, lead)

        def read(page="scores/", status=200, **query):
            reply = client.get(f"/studies/{self.study.name}/results/{page}", query)
            assert reply.status_code == status, reply.text
            read.html = reply.text
            assert not re.findall(r"\b(inf|nan|None)\b|<b>elm", reply.text)
            return re.sub(r"\s+", " ", html.unescape(strip_tags(reply.text.split("<main")[1].replace("<", " <"))))

        return read
