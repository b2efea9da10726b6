import json

import pytest
from django.core.management import CommandError
from django.utils import timezone

from annotation.blinding import blind
from annotation.jobs.background import list_jobs
from annotation.models import Response, Study
from annotation.studies import find_study
from mapping.endpoints import add_endpoint, remove_endpoint
from mapping.generation.runs import GenerationTask, carry_out
from mapping.models import Generation, GenerationRun, Generator
from mapping.runs.loop import execute
from tests.builders import make_member, make_response, rate, sign_in
from tests.fake_llm import completion, error
from tests.mapping.generation import care_files as files


def sent(llm):
    return sorted((request.body["messages"] for request in llm.requests), key=str)


def filter_out(word):
    return lambda request: error(400, "Filtered.", code="content_filter") if word in request.text else None


@pytest.mark.sampled(1)
@pytest.mark.parametrize("protocol", ["prompted", "unprompted"])
def test_each_protocol_gets_its_exact_messages_once(care, generate, llm, protocol):
    assert "3 calls to the model zeta-9" in (output := generate("--param", "temperature=0", condition=protocol))
    assert f"The text goes to {llm.url.split('/')[2]}." in output
    assert "nothing left" in generate("--param", "temperature=0", condition=protocol)
    assert sent(llm) == sorted((files.messages(key, protocol) for key in files.TURNS), key=str)
    assert {tuple(request.body) for request in llm.requests} <= {
        ("model", "messages", "temperature"),
        ("messages", "model", "temperature"),
    }
    assert list(care.responses.values_list("system", "condition", "text")) == [("alpha", protocol, "Simulated.")] * 3


def test_a_system_prompt_or_the_turns_alone(care, generate, llm, tmp_path):
    (path := tmp_path / "prompt.txt").write_text("Be brief.\n")
    generate("--system-prompt", path, "--split", "open", condition="brief")
    generate("--turns-only", "--split", "hidden", condition="bare")
    opening = {"role": "system", "content": "Be brief."}
    assert [request.body["messages"] for request in llm.requests] == [
        [opening, {"role": "user", "content": "My ankle hurts."}],
        [opening, {"role": "user", "content": "My ankle hurts.\n\nThe foot is cold."}],
        [{"role": "user", "content": "I cough."}],
    ]


def test_messages_of_no_named_condition_are_not_sent_for_one(run, empty, generate, llm, tmp_path):
    run("import", "care", path := files.save(tmp_path, "prefixes", files.prefixes()))
    assert "--set condition=unprompted" in generate(condition="unprompted")
    assert not any("Triage" in str(messages) for messages in sent(llm))
    run("import", "care", path, "--set", "condition=prompted")
    assert "Triage with care." in generate("--dry-run")
    assert len(llm.requests) == 3
    assert Generator.objects.count() == 1


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("extra", "named", "words"),
    [
        ([], {"model": "other"}, "change its model"),
        (["--param", "seed=1"], {}, "change its parameters"),
        (["--turns-only"], {}, "change its choice of messages"),
        ([], {"condition": "promted"}, "none for 'promted'"),
        ([], {"system": " "}, "Name the system"),
        ([], {"model": ""}, "name is empty"),
        (["--split", "opne"], {}, "No item is in the split"),
        (["--output", "raw.csv"], {}, "ends in .jsonl"),
        (["--system-prompt", "absent.txt"], {}, "cannot be read"),
        (["--api-key-env", "ABSENT_KEY"], {"system": "beta"}, "ABSENT_KEY is not set"),
        (["--background"], {"system": "beta"}, "only its operator's endpoints"),
    ],
)
def test_refusals_send_and_store_nothing(care, generate, llm, extra, named, words):
    generate("--split", "hidden")
    with pytest.raises(CommandError, match=words):
        generate(*extra, **named)
    assert (len(llm.requests), care.responses.count(), GenerationRun.objects.count()) == (1, 1, 1)


def test_imported_responses_are_not_added_to(run, care, generate, tmp_path):
    run("import", "care", files.save(tmp_path, "raw", files.generations("prompted")[:1]))
    with pytest.raises(CommandError, match="has imported responses"):
        generate(system="alpha-1")


def test_a_mistyped_model_costs_one_call_and_can_be_corrected(care, generate, llm):
    llm.reply = lambda request: error(404, "No such model.") if request.body["model"] == "typo" else None
    with pytest.raises(CommandError, match="No such model"):
        generate(model="typo")
    assert (len(llm.requests), care.responses.count(), GenerationRun.objects.get().state) == (1, 0, "stopped")
    assert "3 answered" in generate()


def test_a_stopped_run_keeps_its_results_and_the_next_does_the_rest(care, generate, llm):
    llm.reply = lambda request: error(429, code="insufficient_quota") if len(llm.requests) > 1 else None
    with pytest.raises(CommandError, match="Add credit"):
        generate()
    llm.reply = None
    assert care.responses.count() == 1
    assert "2 answered, 0 failed, 0 pending" in generate()


def test_failures_are_stored_and_retried_unless_labelled(run, care, generate, llm):
    llm.reply = filter_out("ankle")
    assert "1 answered, 2 failed" in generate()
    assert "2: HTTP 400: Filtered." in run.errors
    labelled, other = care.responses.exclude(failure="").order_by("item_id")
    rate(labelled, "ann", "NO_ANSWER")
    llm.reply = None
    assert "Not tried again, for having a label: 1 failed generation." in generate()
    assert list(care.responses.exclude(failure="")) == [labelled]
    assert Response.objects.get(pk=other.pk).text == "Simulated."
    assert len(llm.requests) == 4


def test_a_cut_off_reply_is_a_failed_generation(run, care, generate, llm, client):
    llm.reply = lambda request: completion("" if "cough" in request.text else "Go to\0", "length")
    assert "0 answered, 3 failed" in generate()
    assert "3: The reply was cut off at the token limit." in run.errors
    assert list(care.responses.values_list("text", "attributes__finish_reason")) == [("", "length")] * 3
    assert (GenerationRun.objects.get().cut_off, Generation.objects.filter(reply__contains="Go to").count()) == (3, 2)
    page = sign_in(client, make_member(care, "lee", "lead")).get("/studies/care/mappers/").text
    assert "3 of 3 done</strong>, 3 failed. Of the 3, the token limit cut off 3." in page


def test_only_the_named_key_is_sent_and_none_is_stored(care, generate, llm, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "invented-openai-key")
    monkeypatch.setenv("LAB_KEY", "invented-lab-key")
    llm.reply = lambda request: completion(f"Got {request.headers.get('authorization')}")
    generate("--split", "hidden")
    generate("--api-key-env", "LAB_KEY")
    assert sorted(care.responses.values_list("text", flat=True)) == ["Got Bearer [key]"] * 2 + ["Got None"]
    assert "invented-" not in str(list(Generation.objects.values()))


def test_the_raw_file_imports_back(run, care, generate, llm, tmp_path):
    llm.reply = filter_out("cough")
    generate("--output", path := tmp_path / "raw.jsonl")
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    assert set(rows[1]) == {*files.generations("prompted")[1], "system", "finish_reason"}
    same = ("prefix_id", "case_id", "split", "round_id", "protocol", "prompt_version", "input_messages")
    assert all(rows[1][name] == files.generations("prompted")[1][name] for name in same)
    assert [row["generation_failed"] for row in rows] == [False, False, True]

    run("create", "copy", "--codebook", "care-bench")
    run("import", "copy", path)
    run("import", "care", path)
    columns = ("item__key", "system", "condition", "text", "failure")
    assert set(find_study("copy").responses.values_list(*columns)) == set(care.responses.values_list(*columns))
    assert care.responses.count() == 3


def test_mock_responses_say_so_and_do_not_depend_on_gold(run, care, tmp_path):
    run("create", "bare", "--codebook", "care-bench")
    run("import", "bare", files.save(tmp_path, "inputs", files.model_inputs("prompted")))
    texts = []
    for name in ("care", "bare"):
        run("generate", name, "alpha", "--mock", "--condition", "prompted")
        texts.append(dict(find_study(name).responses.values_list("item__key", "text")))
    assert texts[0] == texts[1]
    assert [text.startswith("This is a mock response.") for text in texts[0].values()] == [True] * 3


def test_generated_systems_and_their_models_are_masked(care, generate, llm):
    llm.reply = lambda request: completion("I am Zeta-9. My name is Quokka.")
    generate(system="quokka")
    other = make_response(care, "c1_r01", "other", "I am Quokka.")
    views = blind(care, list(care.responses.values_list("id", flat=True)))
    assert other.pk in views
    assert not any(word in str(views) for word in ("Zeta", "Quokka", "Triage with care", "telling"))


def test_a_background_run_is_carried_out_and_shown(care, generate, llm, client):
    add_endpoint("lab", llm.url)
    generate("--background")
    run = GenerationRun.objects.get()
    sign_in(client, make_member(care, "lee", "lead"))
    assert (list_jobs(), llm.requests) == ([("generation", run.pk)], [])
    assert f"generation/?run={run.pk}" in client.get("/studies/care/mappers/").text
    carry_out(run.pk)
    carry_out(run.pk)
    assert (list_jobs(), len(llm.requests)) == ([], 3)
    assert "3 of 3 done" in client.get("/studies/care/mappers/").text
    assert client.get(f"/studies/care/mappers/generation/?run={run.pk}").json()["state"] == "done"


def test_a_run_whose_worker_died_skips_what_it_had_done(care, generate, llm):
    add_endpoint("lab", llm.url)
    generate("--background")
    llm.reply, run = filter_out("ankle"), GenerationRun.objects.get()

    def die(seen):
        if seen.finished:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute(GenerationTask(run), die)
    GenerationRun.objects.update(state="running")
    carry_out(run.pk)
    run.refresh_from_db()
    assert (run.state, run.total, run.failed, len(llm.requests)) == ("done", 3, 2, 3)


@pytest.mark.parametrize("cause", ["no longer offers", "frozen", "A lead stopped"])
def test_a_background_run_stops_when_it_may_not_go_on(care, generate, llm, client, cause):
    add_endpoint("lab", llm.url)
    generate("--background")
    run = GenerationRun.objects.get()
    url = f"/studies/care/mappers/generation/?run={run.pk}"
    assert sign_in(client, make_member(care, "ann")).post(url).status_code in (403, 404)
    if cause == "frozen":
        Study.objects.update(frozen_at=timezone.now())
    elif cause == "no longer offers":
        remove_endpoint("lab")
    else:
        sign_in(client, make_member(care, "lee", "lead")).post(url)
    carry_out(run.pk)
    run.refresh_from_db()
    assert (run.state, llm.requests) == ("stopped", [])
    assert cause in run.reason
