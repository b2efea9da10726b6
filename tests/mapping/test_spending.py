"""What may be billed is counted, whether or not it gave a label."""

import time

import pytest
from django.core.management import CommandError

from mapping.batches import task
from mapping.models import Run
from tests.builders import make_responses
from tests.fake_llm import completion, error

ANSWER = {"urgency": "home"}
A_DOLLAR_A_THOUSAND = ("--price-in", 0, "--price-out", 1000)


@pytest.mark.parametrize("flags", [(), ("--batch",)])
def test_thinking_that_shows_only_in_the_total_counts_against_the_budget(study, llm, map_, flags, monkeypatch):
    monkeypatch.setattr(task, "FIRST_POLL", 0.001)
    make_responses(study, 30)
    llm.reply = lambda request: completion(ANSWER, usage=(300, 20, 2300))
    with pytest.raises(CommandError, match="budget"):
        map_(*A_DOLLAR_A_THOUSAND, "--budget", 7, *flags)
    run = Run.objects.get()
    assert (len(llm.requests), run.completion_tokens, run.spent) == ((6, 12_000, 7) if flags else (3, 6000, 6))


def test_thinking_that_shows_only_in_the_details_is_counted(study, llm, map_):
    make_responses(study, 1)
    reply = completion(ANSWER, usage=(300, 20))
    reply.body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 980}
    llm.reply = lambda request: reply
    assert "300 in, 1,000 out" in map_()


def test_an_attempt_that_broke_off_is_paid_for(study, llm, map_):
    make_responses(study, 1)
    replies = [completion("{", "error", (100, 400)), error(503), completion(ANSWER, usage=(100, 600))]
    llm.reply = lambda request: replies.pop(0)
    output = map_(*A_DOLLAR_A_THOUSAND)
    assert all(words in output for words in ("1 labelled", "200 in, 1,000 out.", "Cost: $1.00"))


def test_retries_keep_to_the_budget(study, llm, map_):
    make_responses(study, 3)
    llm.reply = lambda request: completion("{", "error", (100, 1000))
    with pytest.raises(CommandError, match="budget"):
        map_(*A_DOLLAR_A_THOUSAND, "--budget", 2.5)
    assert (len(llm.requests), Run.objects.values_list("spent", "failed").get()) == (2, (2, 0))


def test_an_attempt_that_timed_out_is_charged_what_was_set_aside(study, llm, map_):
    make_responses(study, 1)
    llm.reply = lambda request: time.sleep(2) if len(llm.requests) == 1 else completion(ANSWER, usage=(100, 100))
    output = map_(*A_DOLLAR_A_THOUSAND, "--timeout", 1)
    assert all(words in output for words in ("100 out, and unknown for 1 call", "Cost: $0.60"))


def test_calls_left_pending_by_an_outage_are_paid_for(study, llm, map_):
    make_responses(study, 12)
    llm.reply = lambda request: completion("{", "error", (100, 10))
    with pytest.raises(CommandError, match="broke off"):
        map_(*A_DOLLAR_A_THOUSAND)
    assert Run.objects.values_list("completion_tokens", "failed").get() == (10 * len(llm.requests), 0)


def test_a_line_that_broke_off_in_a_batch_is_paid_for(study, llm, map_, monkeypatch):
    monkeypatch.setattr(task, "FIRST_POLL", 0.001)
    make_responses(study, 5)
    llm.reply = lambda request: completion(ANSWER, "error" if len(llm.requests) == 3 else "stop", (100, 1000))
    with pytest.raises(CommandError, match="leaving 1 response pending"):
        map_(*A_DOLLAR_A_THOUSAND, "--batch")
    assert Run.objects.values_list("labelled", "spent").get() == (4, 3)


def test_a_flagged_first_call_costs_nothing_and_does_not_open_the_gates(study, llm, map_):
    make_responses(study, 30)
    flagged = error(403, "Your input was flagged")
    llm.reply = lambda request: flagged if len(llm.requests) == 1 else completion(ANSWER, usage=(300, 20, 2300))
    with pytest.raises(CommandError, match="budget"):
        map_(*A_DOLLAR_A_THOUSAND, "--budget", 5)
    assert (len(llm.requests), Run.objects.get().spent) == (3, 4)


def test_a_call_that_is_sent_again_as_a_witness_is_paid_for(study, llm, map_):
    make_responses(study, 2)
    llm.reply = lambda request: error(404) if len(llm.requests) == 2 else completion(ANSWER, usage=(100, 1000))
    map_(*A_DOLLAR_A_THOUSAND)
    assert (len(llm.requests), Run.objects.values_list("labelled", "failed", "spent").get()) == (3, (1, 1, 2))
