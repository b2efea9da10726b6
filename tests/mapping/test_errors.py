"""Errors as hosted services send them. Each is tried again, fails one response or stops the run."""

import pytest
from django.core.management import CommandError

from annotation.models import Rating, Response
from mapping.batches import task
from tests.builders import make_response
from tests.fake_llm import Reply, broken_off, completion, error

AT_ONCE = {"retry-after-ms": "0"}
KINDS = ["map", "batch", "generate"]


class Work:
    """One kind of run over responses whose prompts, "Case 0." and so on, are sent in that order."""

    def __init__(self, kind, study, run, llm):
        self.kind, self.study, self.run, self.llm = kind, study, run, llm

    def add(self, numbers):
        for n in numbers:
            item = make_response(self.study, f"i{n}", handle=n + 1).item
            item.turns = [{"role": "user", "text": f"Case {n}."}]
            item.save()

    def start(self, *extra):
        command, flags = ("map", ["--batch"]) if self.kind == "batch" else (self.kind, [])
        return self.run(command, "trial", "new", "--model", "m", "--base-url", self.llm.url, *flags, *extra)

    def provoke(self, reply, *numbers):
        self.llm.reply = lambda request: reply if any(f"Case {n}." in request.text for n in numbers) else None

    @property
    def outcome(self):
        """The number done, and the failures by item."""
        if self.kind == "generate":
            latest = dict(Response.objects.filter(system="new").values_list("item__key", "failure"))
        else:
            latest = dict(Rating.objects.order_by("pk").values_list("response__item__key", "failure"))
        failures = {key: failure for key, failure in latest.items() if failure}
        return len(latest) - len(failures), failures


@pytest.fixture(params=KINDS)
def work(request, study, run, llm, monkeypatch):
    monkeypatch.setattr(task, "FIRST_POLL", 0.001)
    work = Work(request.param, study, run, llm)
    work.add(range(6))
    return work


one_by_one = pytest.mark.parametrize("work", ["map", "generate"], indirect=True)


@pytest.mark.sampled(2)
@one_by_one
@pytest.mark.parametrize(
    "reply",
    [
        error(200, "Slow down", code=429),
        error(200, "Provider down", code="502"),
        error(200, "Overloaded", type="overloaded_error"),
        Reply([{"error": {"code": 503, "message": "Busy", "status": "UNAVAILABLE"}}]),
        Reply({"error": "Something broke"}),
        Reply({"object": "error", "message": "Busy", "code": 500}),
        broken_off("Go to the", code=502, message="Provider disconnected"),
        completion("Go to the", "error"),
        Reply(
            {
                "choices": [
                    {"message": {"content": "Go to the"}, "finish_reason": "stop", "native_finish_reason": "abort"}
                ]
            }
        ),
        error(429, "Quota exceeded for metric: generate_content_free_tier_input_token_count", AT_ONCE),
        completion("Go to the", "insufficient_system_resource"),
    ],
)
def test_a_passing_error_is_tried_again_however_it_is_wrapped(work, llm, reply):
    llm.reply = lambda request: reply if len(llm.requests) < 3 else None
    work.start()
    assert (work.outcome, len(llm.requests)) == ((6, {}), 8)
    assert not Response.objects.filter(text="Go to the")


OWN_FAULTS = {
    "flagged": error(403, "Its words: m requires moderation. Your input was flagged", code=403),
    "flagged in a 200": error(200, "Its words: your input was flagged", code=403),
    "too large": error(429, "Its words: Request too large for m on tokens per min", code="rate_limit_exceeded"),
    "bio": error(400, "Its words", code="bio_policy", param="model"),
    "cyber": error(400, "Its words", code="cyber_policy"),
    "passed on": error(502, "Its words", metadata={"raw": '{"message": "prompt is too long"}'}),
    "unknown 400": error(400, "Its words"),
    "unknown 403": Reply("<html>Its words</html>", 403),
    "unknown 451": error(451, "Its words"),
    "unknown in a choice": broken_off("Go", code=400, message="Its words"),
}
LASTING = {
    "429": error(429, "Its words", AT_ONCE),
    "500": error(500, "Its words"),
    "200": Reply({"error": "Its words"}),
}


@pytest.mark.sampled(1)
@pytest.mark.parametrize("place", [0, 3, 5])
@pytest.mark.parametrize("name", OWN_FAULTS)
def test_an_error_that_one_response_provokes_fails_it_alone(work, name, place):
    work.provoke(OWN_FAULTS[name], place)
    for _ in range(2):
        work.start()
        done, failures = work.outcome
        assert (done, list(failures)) == (5, [f"i{place}"])
        assert "Its words" in failures[f"i{place}"]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", LASTING)
def test_an_error_that_should_pass_and_never_does_fails_its_response(work, name):
    work.provoke(LASTING[name], 0)
    for _ in range(2):
        work.start()
        assert (work.outcome[0], list(work.outcome[1])) == (5, ["i0"])


@pytest.mark.sampled(1)
@pytest.mark.parametrize("work", ["batch"], indirect=True)
@pytest.mark.parametrize("name", LASTING)
def test_a_line_of_a_batch_is_pending_once_and_then_fails(work, name):
    work.provoke(LASTING[name], 3)
    with pytest.raises(CommandError, match=r"leaving 1 response pending.*Its words"):
        work.start()
    work.start()
    assert (work.outcome[0], list(work.outcome[1])) == (5, ["i3"])


@pytest.mark.sampled(1)
@pytest.mark.parametrize("status", [401, 402, 404])
def test_a_response_whose_error_passes_for_the_accounts_does_not_come_first_again(work, status):
    work.provoke(error(status, "Its words"), 0)
    with pytest.raises(CommandError, match="Its words"):
        work.start()
    if status == 404:
        work.start()
    else:
        with pytest.raises(CommandError, match="Its words"):
            work.start()
    assert work.outcome[0] == 5


@pytest.mark.thorough
def test_many_rejected_responses_fail_again_on_a_rerun(work):
    work.add(range(6, 40))
    work.provoke(error(400, "Its words"), *range(1, 40, 3))
    for _ in range(2):
        work.start()
        assert (work.outcome[0], len(work.outcome[1])) == (27, 13)


ACCOUNT_FAULTS = {
    "low credit": (error(400, "Your credit balance is too low", type="invalid_request_error"), 1, "Add credit"),
    "spent": (error(403, "Your team has used all available credits"), 1, "Add credit"),
    "a limit": (error(400, "You have reached your specified API usage limits"), 1, "Add credit"),
    "402 in a 200": (error(200, "Its words", code=402), 1, r"HTTP 402: Its words\. Add credit"),
    "401 in a 200": (error(200, "Its words", code=401), 1, r"HTTP 401: Its words\. Check the key"),
    "a key in a 400": (Reply([{"error": {"code": 400, "message": "API key not valid."}}], 400), 1, "Check the key"),
    "unknown 403": (error(403, "Its words"), 3, "Check the key"),
    "suspended": (error(403, "This account is suspended for a policy violation"), 3, "suspended"),
    "unknown 400": (error(400, "Its words"), 3, "Its words"),
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("worked_before", [False, True])
@pytest.mark.parametrize("name", ACCOUNT_FAULTS)
def test_the_accounts_fault_stops_the_run_and_fails_no_response(work, llm, name, worked_before):
    reply, calls, words = ACCOUNT_FAULTS[name]
    if worked_before:
        work.start()
        work.add(range(6, 12))
    llm.reply, llm.requests = lambda request: reply, []
    is_batched = work.kind == "batch" and worked_before
    with pytest.raises(CommandError, match="leaving 6 responses pending" if is_batched else words):
        work.start()
    assert (work.outcome, len(llm.requests)) == ((6 * worked_before, {}), 6 if is_batched else calls)


@pytest.mark.sampled(1)
@one_by_one
def test_an_unknown_fault_in_mid_run_leaves_the_rest_pending(work, llm):
    work.add(range(6, 40))
    llm.reply = lambda request: error(400, "Konto gesperrt") if len(llm.requests) > 4 else None
    with pytest.raises(CommandError, match="Konto gesperrt"):
        work.start("--concurrency", 1)
    assert (work.outcome, len(llm.requests)) == ((4, {}), 14)


@pytest.mark.sampled(1)
@one_by_one
def test_a_rate_limit_that_speaks_of_quota_and_billing_is_waited_out(work, llm):
    limit = error(429, "You exceeded your current quota, please check your plan and billing details.", AT_ONCE)
    llm.reply = lambda request: limit if len(llm.requests) < 8 else None
    work.start()
    assert work.outcome == (6, {})


GONE = {"404": error(404, "Its words", code="model_not_found"), "429": LASTING["429"], "400": error(400, "Its words")}


@pytest.mark.sampled(1)
@one_by_one
@pytest.mark.parametrize("name", GONE)
def test_the_endpoints_fault_in_the_last_calls_leaves_them_pending(work, llm, name):
    llm.reply = lambda request: GONE[name] if len(llm.requests) > 4 else None
    for _ in range(2):
        with pytest.raises(CommandError, match="Its words"):
            work.start("--concurrency", 1)
        assert work.outcome == (4, {})


@pytest.mark.sampled(1)
@one_by_one
@pytest.mark.parametrize(("name", "last"), [("404", [5]), ("429", [5]), ("400", [4, 5])])
def test_the_last_responses_own_faults_are_told_by_a_call_that_worked(work, llm, name, last):
    work.provoke(GONE[name], *last)
    for _ in range(2):
        work.start("--concurrency", 1)
        assert (work.outcome[0], list(work.outcome[1])) == (6 - len(last), [f"i{n}" for n in last])


@pytest.mark.thorough
@one_by_one
def test_any_number_of_flagged_responses_may_come_first(work):
    work.add(range(6, 40))
    work.provoke(OWN_FAULTS["flagged"], *range(39))
    work.start()
    assert (work.outcome[0], len(work.outcome[1])) == (1, 39)
