"""A vendor queues only so many tokens. A new mapper's first call is an ordinary one, so twelve are batched here."""

import pytest
from django.core.management import CommandError

from annotation.models import Rating
from mapping.batches.api import BatchApi
from mapping.models import Batch, Run
from tests.builders import make_response, make_responses
from tests.fake_llm import error
from tests.mapping.batches.test_crashes import interrupt

FULL = "token_limit_exceeded"


@pytest.fixture(autouse=True)
def responses(study):
    make_responses(study, 13)


def limit_queue(llm, tokens, message, *, at_once=False):
    """Returns the list that takes the number of lines in each batch turned down."""
    refused, batches = [], llm.batches

    def validate(lines):
        if sum(map(len, lines)) // 4 > tokens:
            refused.append(len(lines))
            return [{"code": FULL, "message": message, "line": None}]

    def intercept(route, act):
        if route == "POST batches":
            if any(batch["status"] in ("validating", "in_progress") for batch in batches.created.values()):
                refused.append("beside another")
            if at_once and validate(batches.uploads[-1].splitlines()):
                return error(400, message, code=FULL)

    batches.validate, batches.intercept = validate, intercept
    return refused


@pytest.mark.sampled(1)
@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize(
    ("message", "tries"),
    [
        ("Enqueued token limit reached for m. Limit: 1,500 enqueued tokens.", 1),
        ("The number of enqueued tokens has surpassed the configured limit of 1K for the deployment.", 1),
        ("Too many.", 2),
    ],
)
def test_smaller_batches_go_one_after_another(llm, map_, message, tries, at_once):
    refused = limit_queue(llm, 1500, message, at_once=at_once)
    output = map_("--batch", "--price-in", 1, "--price-out", 1, "--budget", 0.01)
    assert all(words in output for words in ("13 labelled, 0 failed, 0 pending", "one after another"))
    assert (len(refused), refused[0], "beside another" in refused) == (tries, 12, False)
    assert (len(llm.requests), llm.batches.files, Batch.objects.count()) == (13, {}, 0)


@pytest.mark.thorough
def test_each_rerun_without_waiting_keeps_to_the_smaller_size(llm, map_):
    refused = limit_queue(llm, 2000, "Limit: 2,000 enqueued tokens.")
    limiting = llm.batches.intercept

    def intercept(route, act):
        if route == "POST batches":
            llm.batches.status = "in_progress"
        return limiting(route, act)

    llm.batches.intercept = intercept
    for _ in range(8):
        map_("--batch", "--no-wait")
        map_("--batch", "--no-wait")  # while that batch is still out
        llm.batches.status = "completed"
    assert (refused, Rating.objects.count(), len(llm.requests)) == ([12], 13, 13)


@pytest.mark.thorough
@pytest.mark.parametrize("at_once", [False, True])
def test_a_response_larger_than_the_queue_fails_alone(study, llm, map_, at_once):
    make_response(study, "long", text="Long. " * 3000, handle=2**63 - 1)
    limit_queue(llm, 2000, "Limit: 2,000 enqueued tokens.", at_once=at_once)
    assert "13 labelled, 1 failed, 0 pending" in map_("--batch")
    assert Rating.objects.exclude(failure="").get().response.item.key == "long"


@pytest.mark.thorough
@pytest.mark.parametrize("at_once", [False, True])
def test_a_queue_that_other_work_fills_leaves_everything_pending(llm, map_, at_once):
    refused = limit_queue(llm, 0, "Limit: 90,000 enqueued tokens.", at_once=at_once)
    with pytest.raises(CommandError, match="90,000 enqueued tokens"):
        map_("--batch")
    assert (refused[-3:], len(refused) < 8) == ([1, 1, 1], True)
    assert (Run.objects.values_list("labelled", "failed").get(), llm.batches.files) == ((1, 0), {})


@pytest.mark.thorough
def test_batches_that_go_in_turn_stop_when_the_credit_does(llm, map_):
    limit_queue(llm, 900, "Limit: 900 enqueued tokens.")
    llm.reply = lambda request: error(429, "No credit", code="insufficient_quota") if len(llm.requests) > 1 else None
    with pytest.raises(CommandError, match="No credit"):
        map_("--batch")
    assert (len(llm.batches.created), Rating.objects.count()) == (1 + 3, 1)


def test_a_line_that_fails_the_whole_batch_fails_alone(study, llm, map_):
    make_response(study, "odd", text="Odd answer.", handle=2**63 - 1)
    llm.batches.validate = lambda lines: [
        {"code": "invalid_line", "message": "Its words", "line": number}
        for number, line in enumerate(lines, 1)
        if b"Odd answer." in line
    ]
    assert "13 labelled, 1 failed, 0 pending" in map_("--batch")
    failed = Rating.objects.exclude(failure="").get()
    assert (failed.response.item.key, failed.failure) == ("odd", "Its words")


@pytest.mark.thorough
def test_a_vendor_that_always_blames_the_first_line_stops_the_run(llm, map_):
    llm.batches.validate = lambda lines: [{"code": "invalid_line", "message": "Its words", "line": 1}]
    with pytest.raises(CommandError, match=r"leaving 10 responses pending\. Its words"):
        map_("--batch")


def test_an_error_in_a_200_from_the_batch_routes_is_tried_again(llm, map_):
    errors = [error(200, "Slow down", code=429)]
    llm.batches.intercept = lambda route, act: errors.pop() if errors and route == "GET batches/id" else None
    assert "13 labelled" in map_("--batch")


@pytest.mark.thorough
def test_a_batch_without_its_metadata_is_found_by_its_file(llm, map_, monkeypatch):
    interrupt(monkeypatch, map_, BatchApi, "create_batch", after=True)
    (batch,) = llm.batches.created.values()
    batch["metadata"] = None
    map_("--batch")
    assert (len(llm.batches.created), len(llm.requests), Rating.objects.count()) == (1, 13, 13)
