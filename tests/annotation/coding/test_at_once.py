import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

from annotation.accounts.credentials import make_token
from annotation.models import Rating
from tests.builders import make_member, make_responses, make_round

RESPONSES, SLOTS, CODERS = 40, 3, 16


def test_sixteen_coders_give_each_response_exactly_its_ratings(site, study):
    make_responses(study, RESPONSES)
    make_round(study, coders=SLOTS)

    def code(token):
        def send(method, path, body=None):
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            with urlopen(
                Request(f"{site}/api/v1/{path}", json.dumps(body or {}).encode(), headers, method=method)
            ) as reply:
                return json.load(reply) if reply.status == 200 else None

        texts = []
        while len(texts) <= RESPONSES and (given := send("POST", "studies/trial/next/")):
            send(
                "PUT", f"assignments/{given['assignment']}/", {"values": {"urgency": "home"}, "note": given["response"]}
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
