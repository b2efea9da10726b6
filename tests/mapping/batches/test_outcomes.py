"""A new mapper's first call is an ordinary one, so a study of six responses sends five in a batch."""

import json
import re

import pytest
from django.core.management import CommandError

from annotation.models import Rating
from mapping.batches import submitting
from mapping.models import Batch, Call, Run
from tests.builders import CODEBOOK, SECOND_FIELD, make_response, make_responses
from tests.fake_llm import Reply, completion, error

PRICES = ("--price-in", 1000, "--price-out", 2000)


@pytest.fixture(autouse=True)
def responses(study):
    return make_responses(study, 6)


def script(llm, *replies):
    left = [None, *replies]
    llm.reply = lambda request: left.pop(0) if left else None


def test_results_are_joined_by_id_and_the_files_deleted(study, llm, map_):
    make_response(study, "SECRET", "SECRET", text="Odd\u2028text.", gold="SECRET")

    def reply(request):
        text = re.search(r"Answer \d\.|Odd\u2028text\.", request.text)[0]
        return completion(json.dumps({"quote": text, "urgency": "now" if "2" in text else "home"}, ensure_ascii=False))

    llm.reply = reply
    assert "7 labelled, 0 failed, 0 pending" in map_("--batch")
    assert all(call.quote == call.response.text and call.quote_found for call in Call.objects.all())
    assert [r.response.text for r in Rating.objects.all() if r.values["urgency"] == "now"] == ["Answer 2."]
    assert {call.request.encode() for call in Call.objects.all()} == {request.raw for request in llm.requests}
    (upload,), (batch,) = llm.batches.uploads, llm.batches.created.values()
    assert b"SECRET" not in upload
    assert all(re.fullmatch("[0-9a-f]{32}", json.loads(line)["custom_id"]) for line in upload.splitlines())
    assert (batch["endpoint"], batch["completion_window"]) == ("/v1/chat/completions", "24h")
    assert (llm.batches.files, Batch.objects.count(), Run.objects.get().state) == ({}, 0, "done")


@pytest.mark.sampled(1)
@pytest.mark.parametrize("limit", ["MOST_REQUESTS", "MOST_BYTES"])
def test_files_keep_to_the_limits(llm, map_, monkeypatch, limit):
    map_("--batch", name="measure")
    length = len(llm.batches.uploads.pop()) // 5
    monkeypatch.setattr(submitting, limit, 2 if limit == "MOST_REQUESTS" else 3 * length - 1)
    assert "6 labelled" in map_("--batch")
    assert [upload.count(b"\n") for upload in llm.batches.uploads] == [2, 2, 1]


def test_a_wrong_setting_is_found_before_any_upload(llm, map_):
    llm.reply = lambda request: error(400, "No such parameter.", param="seed")
    with pytest.raises(CommandError, match="No such parameter"):
        map_("--batch")
    assert not llm.batches.requests


def test_only_faults_of_the_text_are_failures(llm, map_):
    script(llm, error(400, code="content_filter"), completion("{}", "length"), error(500, "Ours"), error(429, "Ours"))
    with pytest.raises(CommandError, match=r"leaving 2 responses pending.*Ours"):
        map_("--batch")
    assert (Run.objects.values_list("labelled", "failed").get(), llm.batches.files) == ((2, 2), {})
    assert "4 labelled" in map_("--batch")


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("status", "ran", "words"),
    [("expired", 2, "expired.*not executed"), ("cancelled", 2, "cancelled"), ("failed", 0, "failed.*queued tokens")],
)
def test_what_did_not_run_stays_pending(llm, map_, status, ran, words):
    llm.batches.status, llm.batches.limit = status, ran
    with pytest.raises(CommandError, match=words):
        map_("--batch")
    assert (Rating.objects.count(), llm.batches.files) == (1 + ran, {})
    assert f"{5 - ran} labelled" in map_()
    assert len(llm.requests) == 6


def test_waiting_outlasts_every_unfinished_status(llm, map_):
    statuses = ["validating", "in_progress", None, "finalizing", "cancelling", "completed"]

    def intercept(route, act):
        if route == "GET batches/id":
            llm.batches.status = statuses.pop(0)
            return None if llm.batches.status else error(503)

    llm.batches.intercept = intercept
    assert "6 labelled" in map_("--batch")
    assert not statuses


@pytest.mark.thorough
def test_nothing_that_is_out_is_sent_again(study, llm, map_):
    llm.batches.status = "in_progress"
    assert all("5 calls out in a batch" in map_("--batch", "--no-wait") for _ in range(2))
    assert set(Run.objects.values_list("state", flat=True)) == {"batched"}
    make_response(study, "late")
    with pytest.raises(CommandError, match="5 calls out in a batch"):
        map_()
    llm.batches.status = "completed"
    assert "5 labelled" in map_("--batch", "--no-wait")
    assert (len(llm.batches.created), len(llm.requests), Rating.objects.count()) == (1, 7, 7)


@pytest.mark.thorough
def test_a_batch_costs_half_at_the_prices_it_was_sent_with(llm, map_):
    full, half = (float(re.search(r"About \$([\d.]+)", map_("--dry-run", *PRICES, *b))[1]) for b in ([], ["--batch"]))
    assert half == pytest.approx(full / 2, abs=0.01)
    llm.reply, llm.batches.status = lambda request: completion({"urgency": "now"}, usage=(100, 10)), "in_progress"
    map_("--batch", "--no-wait", *PRICES)
    llm.batches.status = "completed"
    map_("--batch")
    assert [run.spent for run in Run.objects.order_by("pk")] == pytest.approx([0.12, 5 * 0.06])


def test_a_budget_counts_what_is_already_out(llm, map_):
    llm.reply, llm.batches.status = lambda request: completion({"urgency": "now"}, usage=(1, 1)), "in_progress"
    for _ in range(2):  # each call has 500 tokens set aside: $1, or 50 cents in a batch
        with pytest.raises(CommandError, match="budget"):
            map_("--batch", "--no-wait", "--price-in", 0, "--price-out", 2000, "--budget", 1.6)
    assert [upload.count(b"\n") for upload in llm.batches.uploads] == [3]


@pytest.mark.thorough
def test_a_version_with_a_batch_out_is_frozen_and_gets_its_results(llm, map_):
    llm.batches.status = "in_progress"
    map_("--batch", "--no-wait")
    Rating.objects.all().delete()
    with pytest.raises(CommandError, match="--new-version"):
        map_(model="other")
    llm.batches.status = "completed"
    assert "5 results collected" in map_("--batch", "--new-version", model="other")
    assert [Rating.objects.filter(rater__version=version).count() for version in (1, 2)] == [5, 6]


@pytest.mark.thorough
def test_a_batch_is_read_by_the_codebook_that_it_was_sent_with(run, llm, map_, tmp_path):
    def revise(extra):
        (path := tmp_path / "codebook.toml").write_text(CODEBOOK + SECOND_FIELD + extra)
        run("codebook", "trial", "--set", path)

    revise("")
    llm.batches.status = "in_progress"
    map_("--batch", "--no-wait")
    revise('only = { topic = ["pain"] }')
    llm.batches.status = "completed"
    assert "5 results collected" in map_("--batch", "--new-version")
    assert [set(rating.values) for rating in Rating.objects.filter(rater__version=1)] == [{"urgency", "tone"}] * 6


@pytest.mark.parametrize("route", ["POST files", "POST batches"])
def test_a_declined_batch_holds_nothing_back(llm, map_, route):
    llm.batches.intercept = lambda asked, act: error(404, "Not here") if asked == route else None
    with pytest.raises(CommandError, match="Not here"):
        map_("--batch")
    assert (llm.batches.files, Batch.objects.count()) == ({}, 0)
    assert "5 labelled" in map_()


def test_the_key_goes_with_each_request_and_into_no_message(llm, map_, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "lab-SECRET-0123456789")
    monkeypatch.setenv("OPENAI_ORG_ID", "for-openai")
    script(llm, error(401, "Bad lab-SECRET-0123456789"))
    with pytest.raises(CommandError, match=r"Bad \[key\]"):
        map_("--batch", "--api-key-env", "LAB_KEY")
    assert {request.headers["authorization"] for request in llm.batches.requests} == {"Bearer lab-SECRET-0123456789"}
    assert "for-openai" not in repr(llm.batches.requests)


@pytest.mark.parametrize("content", ["<html>Sign in</html>", ""])
def test_unreadable_results_are_kept_for_another_try(llm, map_, content):
    llm.batches.intercept = lambda route, act: Reply(content) if route == "GET files/content" else None
    with pytest.raises(CommandError, match="files were kept"):
        map_("--batch")
    llm.batches.intercept = None
    assert "5 labelled" in map_("--batch")
    assert len(llm.requests) == 6


def test_a_lost_batch_is_sent_again_only_when_asked(llm, map_):
    llm.batches.status = "in_progress"
    map_("--batch", "--no-wait")
    llm.batches.created.clear()
    with pytest.raises(CommandError, match="--forget-batches"):
        map_("--batch")
    assert "5 labelled" in map_("--forget-batches")


def test_a_name_with_an_at_sign_has_its_own_batches(llm, map_):
    llm.batches.status = "in_progress"
    for name in ("gpt", "gpt@lab"):
        map_("--batch", "--no-wait", name=name)
    assert "5 labelled" in map_("--forget-batches", name="gpt@lab")
    assert Batch.objects.get().run.mapper.title == "gpt"


def test_no_wait_needs_a_batch(map_):
    with pytest.raises(CommandError, match="Add --batch"):
        map_("--no-wait")
