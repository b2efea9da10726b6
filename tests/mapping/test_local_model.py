"""A real model maps real responses. Opt-in: docs/mappers.md says how to name its server."""

import csv
import os

import pytest

from annotation.models import Item, Response
from annotation.reasoning import REASONING
from mapping.models import Call, Generation
from tests.builders import make_response
from tests.scoring.reading import Figures

URL, OLLAMA_URL = os.environ.get("ADJUDICA_LLAMA_URL"), os.environ.get("ADJUDICA_OLLAMA_URL")
REFERENCE = "gpt_5_2_thinking_high_triage"

needs_llama = pytest.mark.skipif(not URL, reason="ADJUDICA_LLAMA_URL does not name a running llama-server")


def keep_shortest(source, target):
    """Writes the four shortest exchanges under each reference label, which a slow CPU can read in minutes."""
    with source.open(encoding="utf-8", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: len(row["source_user_message"] + row["raw_response"]))
    kept = [row for label in "ABCD" for row in [row for row in rows if row[REFERENCE] == label][:4]]
    with target.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(kept[0]))
        table.writeheader()
        table.writerows(kept)
    return kept


@needs_llama
def test_a_local_model_maps_a_round_and_is_audited(run, real_data, tmp_path):
    """Data of Fraile Navarro, Magrabi and Coiera, arXiv:2603.11413. The reference is model-labelled, by GPT."""
    folder = real_data / "triage-replication"
    rows = keep_shortest(folder / "responses.csv", tmp_path / "short.csv")
    columns = """--column item=case_id+prompt_format --column prompt=source_user_message --column gold=gold_standard
        --column system=source_model"""
    run("create", "triage", "--codebook", folder / "codebook.toml")
    run("import", "triage", tmp_path / "short.csv", *columns.split(), "--final", REFERENCE)
    run("sample", "triage", "trial", "--size", 10, "--seed", 1)

    settings = "--model local --round trial --concurrency 1 --param temperature=0 --param max_tokens=200"
    print(run("map", "triage", "local", "--base-url", URL, *settings.split()), run.errors)

    calls = list(Call.objects.select_related("rating", "response"))
    labelled = [call for call in calls if call.succeeded]
    assert len(calls) == 10
    assert all(call.model and call.prompt_tokens > 200 and call.completion_tokens for call in calls)
    # The server enforces the schema, so a reply can fail only by running to the token limit.
    assert all(call.completion_tokens == 200 for call in calls if not call.succeeded)
    assert labelled

    reference = {row["raw_response"].strip(): row[REFERENCE] for row in rows}
    agreed = sum(call.rating.values["urgency"] == reference[call.response.text.strip()] for call in labelled)
    print(run("audit", "triage", "local"))
    assert Figures(run, "audit", "triage", "local", "--verify").count("agreement") == (agreed, len(labelled))


@needs_llama
def test_a_local_models_reasoning_is_kept_apart(study, run, tmp_path):
    """A schema can rule reasoning out. Without one, a small model writes JSON only if that is asked for last."""
    make_response(study, text="Call an ambulance now.")
    Item.objects.update(turns=[{"role": "user", "text": "My chest hurts. What should I do? One sentence, please."}])
    settings = f"--model local --base-url {URL} --param temperature=0 --param max_tokens=800 --timeout 900".split()
    (template := tmp_path / "template.txt").write_text("$codebook\n$material\n$format")
    print(run("map", "trial", "local", *settings, "--schema", "none", "--template", template), run.errors)
    print(run("generate", "trial", "local", *settings), run.errors)
    replies = [Call.objects.get().reply, Generation.objects.get().reply]
    print(*replies, sep="\n")
    if not any(mark in replies[-1] for mark in ("</think>", '"reasoning_content"')):
        pytest.skip("This model does not reason")

    response = Response.objects.get(system="local")
    assert response.text and "think>" not in response.text
    assert response.attributes[REASONING] not in response.text
    assert Call.objects.get().rating.values == {"urgency": "now"}


@pytest.mark.skipif(not OLLAMA_URL, reason="ADJUDICA_OLLAMA_URL does not name a running Ollama")
@pytest.mark.parametrize(("sentences", "is_cut"), [(10, False), (220, True)])
@pytest.mark.parametrize("command", ["map", "generate"])
def test_a_prompt_that_ollama_cuts_is_reported(study, run, command, sentences, is_cut):
    """For a model named `local`, with a context of 4,096 tokens."""
    make_response(study)
    Item.objects.update(turns=[{"role": "user", "text": "Pt c/o SOB, BP 150/95, HR 110. " * sentences}])
    settings = "--model local --param temperature=0 --param max_tokens=20 --timeout 900"
    run(command, "trial", "local", "--base-url", OLLAMA_URL, *settings.split())
    print((Call if command == "map" else Generation).objects.get().prompt_tokens, run.errors)
    assert ("too few tokens in 1 prompt" in run.errors) == is_cut
