import socket
import threading
import time
from email.utils import formatdate

import pytest

from annotation.errors import Refusal
from mapping.client import retries
from mapping.client.faults import read_wait
from mapping.client.pool import Connection, Job, call_all
from mapping.client.requests import Address
from tests.fake_llm import DROP, Reply, completion, error


def make_jobs(count):
    return (Job(n, {"model": "m", "messages": [{"role": "user", "content": str(n)}]}) for n in range(count))


def call(url, count=1, concurrency=1, timeout=10):
    results = []
    call_all(Connection(Address(url), "", concurrency, timeout), make_jobs(count), results.extend)
    return [result for _, result in sorted(results, key=lambda pair: pair[0].subject)]


def script(llm, *replies):
    left = list(replies)
    llm.reply = lambda request: left.pop(0) if left else None


def test_passing_faults_are_retried(llm):
    script(llm, error(408), error(409), DROP, Reply("<html>", 502), None, error(429, code="slow_down"), error(500))
    assert [result.content for result in call(llm.url, 2)] == ["Simulated."] * 2
    assert len(llm.requests) == 8


def test_a_trickling_reply_meets_a_deadline(llm):
    script(llm, Reply(iter(lambda: time.sleep(0.02) or b" ", None)))
    assert call(llm.url, timeout=0.4)[0].content == "Simulated."


@pytest.mark.parametrize(
    "reply",
    [
        error(401, "Its words"),
        error(403, "Its words", code="invalid_api_key"),
        error(404, "Its words"),
        error(400, "Its words", param="temperature"),
        Reply([{"error": {"code": 401, "message": "Its words"}}], 401),
        error(429, "Its words", type="insufficient_quota"),
        error(429, "Its words", code="project_spend_limit_exceeded"),
        error(429, "Its words", code="credit_balance_exhausted"),
        error(429, "Its words", type="billing_not_active"),
        error(429, "Its words", type="organization_usage_limit_exceeded"),
        error(429, "Its words", {"Retry-After": "86400"}),
    ],
)
def test_a_fault_in_the_settings_stops_at_the_first_call(llm, reply):
    llm.reply = lambda request: reply
    with pytest.raises(Refusal, match=r": Its words\."):
        call(llm.url, 20, concurrency=8)
    assert len(llm.requests) == 1


@pytest.mark.parametrize(
    "reply", [error(403, "Its words"), Reply([{"error": {"code": 400, "message": "Its words"}}], 400)]
)
def test_a_fault_that_one_text_could_cause_stops_at_the_third_call(llm, reply):
    llm.reply = lambda request: reply
    with pytest.raises(Refusal, match=r": Its words\."):
        call(llm.url, 20, concurrency=8)
    assert [request.text for request in llm.requests] == ["0", "1", "2"]


def test_a_server_that_is_not_listening_stops_the_run():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(Refusal, match="server is running"):
            call(f"http://127.0.0.1:{reserved.getsockname()[1]}/v1", 5)


def test_odd_replies_fail_one_call_each_and_are_not_retried(llm):
    odd = [
        error(400, code="content_filter", param="prompt"),
        error(400, "This model's maximum context length is 4096 tokens."),
        completion(None, refusal="No."),
        completion("{}", "length"),
        completion("{}", "content_filter"),
        *map(completion, (None, "", [], 7)),
        *(Reply({"choices": choices}) for choices in ([], None, [{}], [None], "x")),
        Reply("<html>Sign in</html>", headers={"Content-Type": "text/html"}),
        *map(Reply, ('{"choices": [', "null", b"\xff\xfe", "")),
        error(400, "Something about this text."),
    ]
    script(llm, *odd, completion([{"type": "thinking", "text": "Hm."}, {"type": "text", "text": "Parts."}]))
    *failed, last = call(llm.url, len(odd) + 1)
    assert [bool(result.failure) for result in failed] == [True] * len(odd)
    assert (last.content, len(llm.requests)) == ("Parts.", len(odd) + 1)


def test_a_call_that_always_breaks_the_server_fails_alone(llm):
    llm.reply = lambda request: error(500, "Crashed") if request.text == "0" else None
    assert [result.failure for result in call(llm.url, 2)] == ["HTTP 500: Crashed", ""]


def test_an_outage_stops_the_run(llm):
    llm.reply = lambda request: error(503, "Down", {"retry-after-ms": "0"})
    with pytest.raises(Refusal, match="Down"):
        call(llm.url, 100)
    assert len(llm.requests) == retries.FAULTS_IN_A_ROW * retries.ATTEMPTS


def test_a_rate_limit_pauses_every_call(llm):
    arrivals = {}

    def reply(request):
        if request.text == "1" and "1" not in arrivals:
            arrivals["1"] = time.monotonic()
            return error(429, headers={"retry-after-ms": "500", "Retry-After": "86400"})
        if request.text == "2":
            time.sleep(0.25)
        arrivals.setdefault(request.text, time.monotonic())

    llm.reply = reply
    assert len(call(llm.url, 4, concurrency=2)) == 4
    assert arrivals["3"] - arrivals["1"] >= 0.5


def test_retry_after_is_seconds_or_a_date():
    assert read_wait({"retry-after": "7"}) == 7
    assert 50 < read_wait({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert [read_wait({"retry-after": text}) for text in ("soon", "nan", "")] == [None] * 3


def test_jobs_are_read_only_as_they_are_needed(llm):
    jobs = make_jobs(1000)

    def store(group):
        if group[0][0].subject:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call_all(Connection(Address(llm.url), "", 4, 10), jobs, store)
    assert next(jobs).subject == 9


def test_web_pages_in_mid_run_stop_it(llm):
    llm.reply = lambda request: None if request.text == "0" else Reply("<html>Sign in to the network</html>")
    with pytest.raises(Refusal, match="web page"):
        call(llm.url, 100)
    assert len(llm.requests) == 1 + retries.FAULTS_IN_A_ROW


def test_a_rate_limit_that_never_lifts_stops_the_run(llm):
    llm.reply = lambda request: error(429, "Slow", {"retry-after-ms": "0"}, code="rate_limit_exceeded")
    with pytest.raises(Refusal, match="Slow"):
        call(llm.url, 5)
    assert len(llm.requests) == retries.RATE_LIMITED_ATTEMPTS


def test_a_finished_call_is_stored_without_waiting_for_slow_ones(llm):
    stored, waits = threading.Event(), []
    llm.reply = lambda request: None if request.text in "01" else waits.append(stored.wait(5))

    def store(group):
        if any(job.subject == 1 for job, _ in group):
            stored.set()

    call_all(Connection(Address(llm.url), "", 4, 10), make_jobs(9), store)
    assert waits == [True] * 7
