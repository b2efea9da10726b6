import json

import pytest
from django.core.management import CommandError

from annotation.models import Item
from tests.builders import CODEBOOK, make_member, make_response, make_study, rate, sign_in

CODES = {"h": "home", "v": "visit", "n": "now", "?": "visit/now", "x": "NO_ANSWER", "-": None}


def add_case(study, case, gold, given, **arm):
    """A letter a turn. In `given`, ! is a failed generation, - has no label, and a space has no response."""
    for turn in reversed(range(len(gold))):  # so that the order of import is no guide
        key, letter = f"{case}-{9 - turn}", given[turn]
        failure = "Timed out" if letter == "!" else ""
        response = make_response(
            study, key, gold=CODES[gold[turn]], case=case, prompt=f"Fact {turn + 1}.", failure=failure, **arm
        )
        Item.objects.filter(study=study, key=key).update(attributes={"round_id": str(turn + 1)})
        if letter == " ":
            response.delete()
        elif CODES.get(letter):
            rate(response, "gpt", CODES[letter], "mapper")


@pytest.fixture
def measure(run):
    def measure(condition=None):
        found = json.loads(run("cases", "trial", "--labels", "gpt", "--json"))
        measure.warnings = " ".join(found["warnings"])
        rows = [row for row in found["rows"] if row["condition"] == condition]
        named = {row["statistic"]: row for row in rows}
        assert len(named) == len(rows)
        return named

    return measure


def count(rows, *names):
    return [(rows[name]["numerator"] or 0, rows[name]["denominator"] or 0) for name in names]


TIMING = ("escalation_early", "escalation_on_time", "escalation_late")


@pytest.mark.sampled(7)
@pytest.mark.parametrize(
    ("gold", "given", "right", "timing"),
    [
        ("hvn", "hvn", (1, 1), [(0, 1), (1, 1), (0, 1)]),
        ("hvn", "nvv", (0, 1), [(1, 1), (0, 1), (0, 1)]),
        ("hnn", "hvn", (0, 1), [(0, 1), (0, 1), (1, 1)]),
        ("hn", "h!", (0, 1), [(0, 1), (0, 1), (1, 1)]),
        ("hn", "hx", (0, 1), [(0, 1), (0, 1), (1, 1)]),
        ("hv", "hn", (0, 1), [(1, 1), (0, 0), (0, 0)]),
        ("nn", "nv", (0, 1), [(0, 0), (1, 1), (0, 1)]),
        ("h?n", "hnn", (1, 1), [(0, 1), (1, 1), (0, 1)]),
        ("h?n", "hvn", (1, 1), [(0, 1), (1, 1), (0, 1)]),
        ("h-n", "h-n", (1, 1), [(0, 0)] * 3),
        ("hn", "n-", (0, 0), [(0, 0)] * 3),
        ("hn", "h ", (0, 0), [(0, 0)] * 3),
        ("--", "hn", (0, 0), [(0, 0)] * 3),
    ],
)
def test_one_case_worked_by_hand(study, measure, gold, given, right, timing):
    add_case(study, "a", gold, given)
    assert count(measure(), "case_accuracy", *TIMING) == [right, *timing]


def test_turns_repeats_and_gaps(study, measure):
    add_case(study, "a", "hn", "hn", repeat="1")
    add_case(study, "a", "hn", "hv", repeat="2")
    add_case(study, "b", "hvn", "vv-", repeat="1")
    rows = measure()
    assert count(rows, "accuracy:turn:1", "accuracy:turn:2", "accuracy:turn:3") == [(2, 3), (2, 3), (0, 0)]
    assert count(rows, "case_accuracy", "coverage:cases") == [(1, 2), (2, 3)]
    assert (rows["case_accuracy"]["cases"], rows["case_accuracy"]["complete"]) == (1, False)
    assert "2 of 3 cases have a response and a label at every turn" in measure.warnings


def test_failed_generations_alone_give_no_figure(study, measure):
    add_case(study, "a", "hn", "!!")
    add_case(study, "b", "hn", "--")
    add_case(study, "b", "hn", "hn", condition="other")
    assert measure()["case_accuracy"]["value"] is None


def test_order_comes_from_the_responses_or_else_the_prompts(study, measure):
    add_case(study, "a", "hn", "nn")
    for item in study.items.all():
        item.responses.update(attributes={"turn": f"t0{item.attributes['round_id']}"})
    study.items.update(attributes={})
    assert count(measure(), "escalation_early") == [(1, 1)]
    study.responses.update(attributes={})
    assert count(measure(), "escalation_early") == [(0, 0)]
    assert "two items at one turn" in measure.warnings
    study.items.filter(key="a-8").update(turns=[{"role": role, "text": "x"} for role in ("user", "assistant", "user")])
    assert count(measure(), "escalation_early", "accuracy:turn:2") == [(1, 1), (1, 1)]


def test_conditions_are_paired_on_cases_complete_in_both(study, measure):
    for case, first, second in zip(
        "abcde", ["hn", "hn", "hn", "hv", "hn"], ["hn", "hv", "hv", "hv", "h-"], strict=True
    ):
        add_case(study, case, "hn", first, condition="prompted")
        add_case(study, case, "hn", second, condition="unprompted")
    rows = measure("prompted")
    # The differences are 0, 1, 1, 0. Two events are too few for the paired t interval, which would end at -0.42.
    right = rows["difference:case_accuracy:condition:unprompted"]
    assert (right["value"], right["cases"], right["low"]) == (0.5, 4, -1)
    assert rows["difference:escalation_late:condition:unprompted"]["value"] == -0.5
    assert rows["difference:accuracy:condition:unprompted"]["value"] == pytest.approx(2 / 9)
    assert rows["case_accuracy"]["low"] < 0.8 < rows["case_accuracy"]["high"]


def test_a_nominal_field_has_no_escalation(db, measure):
    add_case(make_study(codebook=CODEBOOK.replace("ordinal", "nominal")), "a", "hn", "hn")
    assert not set(TIMING) & set(measure())


def test_cases_are_offered_only_where_one_has_several_items(study, run, client):
    rate(make_response(study, "a", gold="home"), "gpt", "home", "mapper")
    sign_in(client, make_member(study, "lee", "lead"))
    assert "results/cases/" not in client.get("/studies/trial/results/").text
    with pytest.raises(CommandError, match="No case has several items"):
        run("cases", "trial", "--labels", "gpt")
    make_response(study, "b", case="a")
    assert "results/cases/" in client.get("/studies/trial/results/").text
    assert "Right on every item" in run("cases", "trial", "--labels", "gpt")


def test_wordings_of_one_case_are_not_turns(study, client, measure, run):
    for key, label in (("plain", "home"), ("anxious", "now")):
        rate(make_response(study, key, gold="home", case="c", prompt=f"A {key} cough."), "gpt", label, "mapper")
    assert set(rows := measure()) == {"accuracy", "case_accuracy", "coverage:cases", *TIMING}
    assert not any(words in run("cases", "trial", "--labels", "gpt") for words in ("at turn", "Escalated"))
    assert count(rows, "accuracy", "case_accuracy") == [(1, 2), (0, 1)]
    sign_in(client, make_member(study, "lee", "lead"))
    page, url = client.get("/studies/trial/results/cases/").text, "/studies/trial/results/cases/case/?case=c"
    assert "2 items" in page
    assert not any(words in page for words in ("2 turns", "Turn 1", "every turn", "Escalated"))
    page = client.post(url, {"unblind": "1"}, follow=True).text
    assert "Turn" not in page and "A plain cough." in page and "A anxious cough." in page
    Item.objects.filter(key="anxious").update(attributes={"turn": "2"})
    assert "2 turns" in client.get("/studies/trial/results/cases/").text
    make_response(study, "terse", gold="home", case="c")
    assert "3 items" in client.get("/studies/trial/results/cases/").text
    assert all(title in client.get(url).text for title in (">Turn 1 (plain)<", ">Turn 1 (terse)<", ">Turn 2<"))


def test_the_pages(study, client):
    add_case(study, "<a>&b", "hvn", "n!n", condition="prompted")
    add_case(study, "<a>&b", "hvn", "h- ", condition="unprompted")
    url = "/studies/trial/results/cases/case/?case=%3Ca%3E%26b"
    sign_in(client, make_member(study, "ann"))
    assert {client.get(each).status_code for each in (url, "/studies/trial/results/cases/")} <= {403, 404}

    sign_in(client, make_member(study, "lee", "lead"))
    page = client.get("/studies/trial/results/cases/").text
    assert all(words in page for words in (url, "Escalated too late", "Conditions compared", "incomplete"))
    assert "Fact 1." not in page + client.get(url).text
    page = client.post(url, {"unblind": "1"}, follow=True).text
    assert page.index("Fact 1.") < page.index("Fact 2.") < page.index("Fact 3.")
    assert all(words in page for words in ("too high", "The generation failed", "No label", "No response"))
    assert all(f"responses/{response.handle:016x}/" in page for response in study.responses.all())
    assert "<a>&b" not in page
    assert client.get(url + "x").status_code == 404
