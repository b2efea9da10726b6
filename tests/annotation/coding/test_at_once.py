import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

import pytest

from annotation.accounts.credentials import make_token
from annotation.labels import Ledger, State
from annotation.models import Assignment, Rating
from annotation.rounds.slots import stage_slots
from tests.builders import make_member, make_responses, make_round, rate

RESPONSES, SLOTS, CODERS = 40, 3, 16


def send(site, token, method, path, body=None):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with urlopen(Request(f"{site}/api/v1/{path}", json.dumps(body or {}).encode(), headers, method=method)) as reply:
        return json.load(reply) if reply.status == 200 else None


def test_sixteen_coders_give_each_response_exactly_its_ratings(site, study):
    make_responses(study, RESPONSES)
    make_round(study, coders=SLOTS)

    def code(token):
        texts = []
        while len(texts) <= RESPONSES and (given := send(site, token, "POST", "studies/trial/next/")):
            send(
                site,
                token,
                "PUT",
                f"assignments/{given['assignment']}/",
                {"values": {"urgency": "home"}, "note": given["response"]},
            )
            texts.append(given["response"])
        return texts

    tokens = [make_token(make_member(study, f"coder{number}").user) for number in range(CODERS)]
    with ThreadPoolExecutor(CODERS) as pool:
        acknowledged = Counter(text for texts in pool.map(code, tokens) for text in texts)
    stored = list(Rating.objects.filter(standing="independent").values_list("response__text", "note", "rater"))
    assert len(set(stored)) == len(stored) == RESPONSES * SLOTS
    assert all(text == note for text, note, _ in stored)
    assert acknowledged == Counter(text for text, _, _ in stored) and set(acknowledged.values()) == {SLOTS}


@pytest.mark.thorough
def test_coders_who_save_and_revise_at_once_leave_a_confirm_round_short_of_nothing(site, study):
    for response in make_responses(study, RESPONSES):
        rate(response, "gpt", "home", "mapper")
    make_round(study, coders=SLOTS, confirm=0.25, mapper="gpt")

    def code(token):
        while given := send(site, token, "POST", "studies/trial/next/"):
            last = "now" if int(given["response"].split()[1][:-1]) % 2 else "home"
            for label in ("now", "home", last):
                saved = send(site, token, "PUT", f"assignments/{given['assignment']}/", {"values": {"urgency": label}})
                assert saved["standing"] == "independent"

    tokens = [make_token(make_member(study, f"coder{number}").user) for number in range(CODERS // 2)]
    with ThreadPoolExecutor(CODERS) as pool:
        list(pool.map(code, tokens))
    stages = set(Assignment.objects.values_list("id", "stage"))
    stage_slots(study)
    assert set(Assignment.objects.values_list("id", "stage")) == stages
    # The last saves may open second looks after everyone else has run out, so each coder comes back once.
    for token in tokens:
        code(token)
    ledger = Ledger(study)
    assert (ledger.demand.coders[1::2] == SLOTS).all()
    assert (ledger.finals(study.codebook.primary).states >= State.DECISION).all()
