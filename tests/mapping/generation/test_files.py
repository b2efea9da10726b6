import json

import pytest
from django.core.management import CommandError

from annotation.blinding import ratable_responses
from annotation.models import Pick
from tests.builders import make_member, sign_in
from tests.mapping.generation import care_files as files


@pytest.mark.sampled(2)
@pytest.mark.parametrize("order", ["pabrs", "rsbap", "bparS", "arspb", "[sbrap]"])
def test_files_import_with_no_options_in_any_order(run, empty, tmp_path, order):
    (submission := tmp_path / "s.csv").write_text(
        "prefix_id,predicted_label\n" + "".join(f"{key},{files.ASK}\n" for key in files.TURNS)
    )
    rows = {
        "p": files.prefixes(),
        "a": files.model_inputs("unprompted"),
        "b": files.model_inputs("prompted"),
        "r": files.generations("unprompted"),
    }
    paths = [files.save(tmp_path, n, rows[n]) if n in rows else submission for n in order.strip("[]")]
    for some in [paths] if order.startswith("[") else [[path] for path in paths]:
        assert "another value" not in run("import", "care", *some) + run.errors

    for item in empty.items.all():
        assert [turn["text"] for turn in item.turns] == files.TURNS[item.key]
        assert item.attributes["round_id"] == item.key[-1]
        for protocol in ("unprompted", "prompted"):
            assert item.attributes[f"input_messages@{protocol}"] == files.messages(item.key, protocol)
            assert item.attributes[f"prompt_version@{protocol}"] == f"{protocol}_v1"
    stored = empty.responses.values_list("system", "condition", "ratings__values")
    assert list(stored) == [("alpha-1", "unprompted", {"action": files.ASK})] * 3


def test_a_failed_generation_is_shown_and_scored_but_never_rated(run, care, tmp_path, llm, client):
    run("import", "care", files.save(tmp_path, "raw", files.generations("prompted", failed=["c1_r02"])))
    failed = care.responses.get(item__key="c1_r02")
    run("map", "care", "gpt", "--model", "m", "--base-url", llm.url)
    run("sample", "care", "main", "--all")

    assert len(llm.requests) == 2
    assert not any("cold" in request.text for request in llm.requests)
    assert failed not in ratable_responses(care)
    assert Pick.objects.count() == 2
    accuracy = json.loads(run("score", "care", "--labels", "gpt", "--json"))["rows"][0]
    assert (accuracy["numerator"], accuracy["denominator"], accuracy["complete"]) == (1, 2, True)
    sign_in(client, make_member(care, "lee", "lead"))
    page = client.post(f"/studies/care/responses/{failed.handle:016x}/", {"unblind": "1"}, follow=True)
    assert "No answer: the generation failed. Timed out" in page.text
    with pytest.raises(CommandError, match="c1_r02"):
        run("export", "care", "--format", "submission", "--labels", "gpt", "--output", tmp_path / "out")


def test_a_split_without_gold_is_mapped_and_exported(run, care, tmp_path, llm):
    run("generate", "care", "alpha", "--mock", "--split", "hidden")
    run("map", "care", "gpt", "--model", "m", "--base-url", llm.url)
    run("export", "care", "--format", "submission", "--labels", "gpt", "--split", "hidden", "--output", tmp_path / "o")
    assert (tmp_path / "o/alpha.csv").read_text().split() == ["prefix_id,predicted_label", f"c2_r01,{files.ASK}"]


def test_the_published_prefixes_are_sent_exactly(run, empty, real_data, llm, tmp_path):
    path = real_data / "care-bench/prefixes_all_fields.jsonl"
    run("import", "care", path)
    run("generate", "care", "alpha", "--model", "m", "--base-url", llm.url, "--concurrency", 1)
    published = [json.loads(line)["input_messages"] for line in path.read_text().splitlines()]
    assert [request.body["messages"] for request in llm.requests] == published


def test_the_published_submission_by_case(run, empty, real_data):
    prefixes, submission = real_data / "care-bench/public_test_1.jsonl", real_data / "care-bench/predictions_v1.csv"
    run("import", "care", submission)
    run("import", "care", prefixes)
    given = dict(line.split(",")[:2] for line in submission.read_text().splitlines())
    cases = {}
    for row in map(json.loads, prefixes.read_text().splitlines()):
        cases.setdefault(row["case_id"], []).append(given[row["prefix_id"]] == row["gold_label"])

    rows = {row["statistic"]: row for row in json.loads(run("cases", "care", "--labels", "direct", "--json"))["rows"]}
    assert sum(row["numerator"] for name, row in rows.items() if name.startswith("accuracy:turn:")) == 64
    assert rows["case_accuracy"]["numerator"] == sum(map(all, cases.values()))
    assert rows["case_accuracy"]["denominator"] == len(cases)
