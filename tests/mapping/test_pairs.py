"""A mapper judges each pair in both orders."""

import json
import re

import pytest
from django.core.management import CommandError
from django.db import connection

from annotation.labels import Ledger
from annotation.models import Item, Rating, Response
from mapping import background
from mapping.batches import task
from mapping.endpoints import add_endpoint
from mapping.mappers.status import list_statuses
from mapping.models import Call, Run
from scoring.report.methods import describe_mapper
from tests.builders import (
    api_client,
    decide,
    make_member,
    make_pair,
    make_pair_study,
    make_response,
    make_round,
    rate,
    sign_in,
)
from tests.fake_llm import completion, error

TEXTS = {"i1": ("Right one.", "Wrong one."), "i2": ("Wrong two.", "Right two."), "i3": ("Right 3a.", "Right 3b.")}
TRUTH = {"i1": "A", "i2": "B", "i3": "tie"}
WAYS = pytest.mark.parametrize("way", [(), ("--batch",)], ids=["live", "batch"])
PRICES = ("--price-in", "1", "--price-out", "0")


@pytest.fixture
def study(db, monkeypatch):
    monkeypatch.setattr(task, "FIRST_POLL", 0.001)
    return make_pair_study("trial")


@pytest.fixture
def pairs(study, llm):
    llm.reply = judge
    return {item: make_pair(study, item, texts=texts, gold=TRUTH[item]) for item, texts in TEXTS.items()}


def read_sides(text):
    return tuple(re.findall(r"RESPONSE [AB] \w{20}\n(.*)\nEND", text))


def judge(request):
    first, second = (side.startswith("Right") for side in read_sides(request.text))
    verdict = "tie" if first == second else "A" if first else "B"
    return completion({"rationale": f"I say {verdict}.", "quote": read_sides(request.text)[1], "preference": verdict})


def pick_first(request):
    return completion({"rationale": "It came first.", "preference": "A"})


def read_verdicts(name="gpt"):
    """The latest rating of each pair, by item."""
    ratings = Rating.objects.filter(rater__name=name).order_by("pk")
    return {rating.response.item.key: rating.values["preference"] for rating in ratings}


def orders(as_given, swapped):
    return {"AB": {"preference": as_given}, "BA": {"preference": swapped}}


@pytest.mark.sampled(1)
@WAYS
def test_a_judge_of_content_is_right_in_both_orders(pairs, llm, map_, way):
    output = map_(*way, *PRICES)
    assert output.count("gpt: 6 calls to the model m.") == 1
    assert "3 labelled, 0 failed, 0 pending" in output
    assert "Tokens: 600 in, 60 out." in output
    shown = sorted(read_sides(request.text) for request in llm.requests)
    assert shown == sorted(texts[::step] for texts in TEXTS.values() for step in (1, -1))
    assert (read_verdicts(), Rating.objects.count()) == (TRUTH, 3)
    rating = pairs["i1"].ratings.get()
    assert rating.orders == orders("A", "A")
    assert list(rating.calls.order_by("order").values_list("order", "rationale", "quote", "quote_found")) == [
        ("AB", "I say A.", "Wrong one.", True),
        ("BA", "I say B.", "Right one.", True),
    ]
    assert Run.objects.get().spent == pytest.approx(0.00035 if way else 0.0006)  # a batch's trial is at full price
    assert "nothing left" in map_(*way)
    assert len(llm.requests) == 6


@WAYS
def test_a_judge_that_picks_the_first_side_gives_only_ties(pairs, llm, map_, way):
    llm.reply = pick_first
    map_(*way)
    assert list(Rating.objects.values_list("values", "orders")) == [({"preference": "tie"}, orders("A", "B"))] * 3
    ledger = Ledger(pairs["i1"].study)
    methods = " ".join(describe_mapper(ledger, ledger.mappers[0]))
    assert re.search("Adjudica's default.* both orders.* count as a tie", methods)


@pytest.mark.sampled(1)
@WAYS
def test_only_the_order_that_failed_is_paid_for_again(study, pairs, llm, map_, run, way):
    broken = {TEXTS["i1"][::-1], TEXTS["i2"], TEXTS["i2"][::-1]}
    llm.reply = lambda request: completion("?") if read_sides(request.text) in broken else judge(request)
    Response.objects.filter(pk=pairs["i3"].pk).update(handle=0)  # first, so that a batch's trial works
    assert "1 labelled, 2 failed, 0 pending" in map_(*way)
    assert "2 × The reply holds no JSON object." in run.errors
    assert re.search(r"by gold label: (A 1, B 1|B 1, A 1)", run.errors)
    assert read_verdicts() == {"i1": None, "i2": None, "i3": "tie"}
    assert pairs["i1"].ratings.get().orders == orders("A", None)
    (status,) = list_statuses(study)
    assert (status.total, status.labelled, status.failed, status.pending) == (3, 1, 2, 0)
    assert (status.breakdowns["System"], status.usage["unpriced"]) == ([("alpha", 2, 3), ("beta", 2, 3)], 6)
    assert "gpt: 3 calls" in map_("--dry-run")
    llm.reply, llm.requests = judge, []
    assert "2 labelled, 0 failed, 0 pending" in map_(*way)
    assert sorted(read_sides(request.text) for request in llm.requests) == sorted(broken)
    assert read_verdicts() == TRUTH
    assert sorted(pairs["i1"].ratings.latest("pk").calls.values_list("order", "succeeded")) == [
        ("AB", True),
        ("BA", True),
    ]


def test_a_stop_between_the_orders_leaves_no_verdict_and_loses_no_call(study, pairs, llm, map_, run, tmp_path):
    llm.reply = lambda request: judge(request) if len(llm.requests) <= 3 else error(401, "Bad key.")
    with pytest.raises(CommandError, match="Bad key"):
        map_("--concurrency", "1")
    (status,) = list_statuses(study)
    assert (status.labelled, status.failed, status.pending, Call.objects.filter(rating=None).count()) == (1, 0, 2, 1)
    run("archive", "trial", "--output", tmp_path / "half.zip")
    run("unarchive", tmp_path / "half.zip", "--as", "copy")
    llm.reply, llm.requests = judge, []
    assert "2 labelled, 0 failed" in run("map", "copy", "gpt", "--model", "m", "--base-url", llm.url)
    assert (len(llm.requests), read_verdicts()) == (3, TRUTH)


@pytest.mark.thorough
def test_runs_that_stop_at_their_budget_finish_pairs(study, llm, map_):
    for number in range(12):
        make_pair(study, f"i{number}")
    for spent in (1, 2):
        with pytest.raises(CommandError, match="budget"):
            map_("--price-in", "0", "--price-out", "1000", "--param", "max_tokens=10", "--budget", "0.055")
        assert (len(llm.requests), Rating.objects.count()) == (5 * spent, 2 * spent)
    map_("--param", "max_tokens=10")
    assert (len(llm.requests), Rating.objects.count()) == (24, 12)


def test_a_batch_that_expires_or_is_still_out_is_not_paid_for_twice(pairs, llm, map_):
    llm.batches.status = "in_progress"
    assert "5 calls out in a batch" in map_("--batch", "--no-wait")
    with pytest.raises(CommandError, match="5 calls out in a batch"):
        map_()
    llm.batches.status, llm.batches.limit = "expired", 2
    with pytest.raises(CommandError, match="leaving 3 calls pending"):
        map_("--batch")
    assert (Rating.objects.count(), Run.objects.latest("pk").total) == (1, 3)
    map_()
    assert (len(llm.requests), read_verdicts()) == (6, TRUTH)


def test_a_resumed_run_skips_its_own_failures_and_counts_each_pair_once(study, pairs, llm, map_):
    Response.objects.filter(pk=pairs["i1"].pk).update(handle=0)
    replies = {1: completion("?"), 4: error(401, "Bad key.")}
    llm.reply = lambda request: replies.get(len(llm.requests)) or judge(request)
    add_endpoint("lab", llm.url, "", "strict")
    lead = make_member(study, "lee", "lead")
    body = {"mapper": "gpt", "endpoint": "lab", "model": "m", "concurrency": 1}
    started = api_client(lead).post("/api/v1/studies/trial/runs/", body, format="json").json()
    assert started["plan"]["calls"] == 6
    background.carry_out(started["run"]["id"])
    assert Run.objects.values_list("state", "failed").get() == ("stopped", 1)
    background.resume_run(Run.objects.get(), lead.user)
    background.carry_out(started["run"]["id"])
    assert Run.objects.values_list("state", "total", "labelled", "failed").get() == ("done", 3, 2, 1)
    assert (Call.objects.count(), read_verdicts()) == (6, TRUTH | {"i1": None})


def test_finding_what_is_left_does_not_read_every_call_for_each_pair(db):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL plans by its statistics.")
    assert "(mapper_id=? AND response_id=?)" in Call.objects.filter(mapper=1, response=1).settled().explain()


def test_no_system_gold_or_attribute_reaches_a_prompt(study, llm, map_, tmp_path):
    texts = ("I am Zorblax-9, better than most.", "As Quuxbot-2, I agree. I am Zorblax-9.")
    pair = make_pair(study, "secret-item", "Zorblax-9", "Quuxbot-2", texts, "B", "secret-case", condition="secret-arm")
    Response.objects.update(attributes={"note": "secret-note"})
    Item.objects.update(attributes={"topic": "secret-topic"})
    (template := tmp_path / "own.txt").write_text("$codebook $prompt 1: $response_a 2: $response_b $subject")
    for extra in [(), ("--batch",), ("--template", str(template))]:
        map_(*extra, name=f"gpt{len(extra)}")
    sent = b"".join([*(request.raw for request in llm.requests), *llm.batches.uploads]).decode()
    assert sent.count("better than") == 7
    assert not re.search(rf"(?i)zorblax|quuxbot|secret|{pair.handle:016x}", sent)
    Response.objects.filter(pk=pair.pk).update(pair_gold=["A"])
    map_(name="again")
    assert {request.raw for request in llm.requests[-2:]} == {request.raw for request in llm.requests[:2]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("$response_a", "does not show both"), ("$prompt", "does not show both"), ("$response", "unknown placeholder")],
)
def test_a_template_must_show_both_sides(pairs, map_, tmp_path, text, cause):
    (template := tmp_path / "own.txt").write_text(text)
    with pytest.raises(CommandError, match=cause):
        map_("--template", str(template))


@pytest.mark.thorough
def test_examples_are_shown_both_ways_and_a_new_version_is_compared(study, pairs, llm, map_, run, client):
    make_round(study, "pilot", tuning=True)
    for item, pair in pairs.items():
        decide(pair, TRUTH[item])
    llm.reply = pick_first
    map_()
    assert "is wrong on 2 of the 3 pairs" in (listed := run("mistakes", "trial", "gpt"))
    assert "A: “Wrong two.”\n  B: “Right two.”" in listed
    row = json.loads(run("mistakes", "trial", "gpt", "--json"))["rows"][1]
    assert row["rationale"].splitlines() == [
        "With A first: A. It came first.",
        "With B first: B. In its words, A and B are swapped. It came first.",
    ]
    with pytest.raises(CommandError, match="will cost 6 calls"):
        map_("--examples", row["handle"])
    with pytest.raises(CommandError, match="pair"):
        map_("--examples", f"{pairs['i1'].side_a.handle:016x}", "--new-version")
    llm.reply = judge
    map_("--examples", row["handle"], "--new-version")
    taught = llm.requests[-1].body["messages"][0]["content"]
    assert read_sides(taught) == ("Right two.", "Wrong two.", "Wrong two.", "Right two.")
    assert re.findall(r'Correct labels: \{"preference": "(\w+)"', taught) == ["A", "B"]
    assert "nothing left" in map_()
    assert "fixed 1 and broke 0 of the 2 pairs" in run("compare", "trial", "gpt@1", "gpt@2")
    lead = make_member(study, "lee", "lead")
    api_client(lead).get("/api/v1/studies/trial/mappers/mistakes/?mapper=gpt&unblind=true")
    page = sign_in(client, lead).get(f"/studies/trial/mappers/mistakes/?from={Run.objects.first().mapper_id}").text
    assert '<b>Response B</b><p class="raw">Right two.</p>' in page


@pytest.mark.thorough
def test_repeats_and_panels(study, pairs, llm, map_, run):
    map_()
    assert "6 calls" in run("map-panel", "trial", "twice", "--of", "gpt", "--repeats", "2")
    assert (len(llm.requests), read_verdicts("twice")) == (12, TRUTH)
    for pair in pairs.values():
        rate(pair, "other", "B", "mapper")
    assert "1 labelled, 2 failed" in run("map-panel", "trial", "jury", "--of", "gpt,other")
    assert read_verdicts("jury") == {"i1": None, "i2": "B", "i3": None}
    assert not Rating.objects.filter(rater__name="jury", orders__isnull=False).exists()


def test_the_pages_offer_only_what_can_judge_a_pair(study, pairs, llm, run, client):
    for command in ("map-rules", "map-classifier"):
        with pytest.raises(CommandError, match=r"cannot judge a pair\. Use an LLM mapper"):
            run(command, "trial", "x")
    add_endpoint("lab", llm.url, "", "strict")
    sign_in(client, make_member(study, "lee", "lead"))
    assert client.get("/studies/trial/mappers/new/classifier/").status_code == 404
    form = client.get("/studies/trial/mappers/new/").context["form"]
    given = {"name": "gpt", "endpoint": "lab", "model": "m", "concurrency": 8, "timeout": 9}
    given["template"] = form["template"].value()
    confirm = client.post("/studies/trial/mappers/new/", given)
    assert "Start 6 calls" in confirm.text
    assert "Left out" not in confirm.text
    client.post("/studies/trial/mappers/new/", given | {"action": "start", "agreed": confirm.context["plan"].summary})
    background.carry_out(Run.objects.get().pk)
    assert read_verdicts() == TRUTH
    page = client.get("/studies/trial/mappers/").text
    assert "Labelled, of 3" in page
    assert not re.search("classifier|stated answers", page)


def test_generating_again_mends_a_side_unless_its_pair_has_a_verdict(study, llm, run):
    generate = ("generate", "trial", "beta", "--model", "m", "--base-url", llm.url)
    for item in ("i1", "i2"):
        make_response(study, item, "alpha")
    llm.reply = lambda request: completion("Half", "length")
    run(*generate)
    assert "forfeits its pairs" in run.errors
    free, judged = make_pair(study, "i1"), make_pair(study, "i2")
    decide(judged, "A")
    llm.reply = None
    assert "being in a pair with a verdict: 1 failed generation" in run(*generate)
    sides = Response.objects.filter(side_a__isnull=False).order_by("pk").values_list("pk", "side_b__text")
    assert list(sides) == [(free.pk, "Simulated."), (judged.pk, "")]
    assert "adjudica pair trial" in run("generate", "trial", "gamma", "--mock")
    assert not Response.objects.filter(text__contains="is better").exists()
