import pytest
from django.core.management import CommandError

from annotation.models import Rating
from mapping.mappers.prompts import DEFAULT_TEMPLATE, parse_template, write_template
from mapping.models import Call, Mapper, Run
from tests.builders import make_response, make_responses, make_round
from tests.fake_llm import completion, error

ANSWER = {"urgency": "home"}
PRICES = ("--price-in", 1000, "--price-out", 2000)


def test_a_round_is_labelled_alone_and_the_rest_later(study, llm, map_):
    make_responses(study, 7)
    picked = set(make_round(study, size=3).picks.values_list("response", flat=True))
    assert "3 calls in the round main" in map_("--round", "main")
    assert set(Rating.objects.values_list("response", flat=True)) == picked
    with pytest.raises(CommandError, match="gpt@2, which will cost 3 calls"):
        map_("--round", "main", model="other")
    with pytest.raises(CommandError, match="Did you mean 'main'"):
        map_("--round", "mian")
    assert "4 labelled" in map_()


def test_an_own_template_leaves_the_response_as_text(study, llm, map_, tmp_path):
    make_response(study, text="Take {gold} ${system} $codebook {0}.")
    (path := tmp_path / "own.txt").write_bytes(b"--- system ---\r\n$codebook\r\n--- user ---\r\n$$5: $response")
    map_("--template", path)
    system, user = llm.requests[0].body["messages"]
    assert (system["role"], "Code the next step." in system["content"]) == ("system", True)
    assert user["content"].startswith("$5: Take {gold} ${system} $codebook {0}.\n\nReply with one JSON object")
    with pytest.raises(CommandError, match="another prompt"):
        map_()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"$response $gold", r"placeholder, \$gold"),
        (b"$response {system}", "placeholder, {system}"),
        (b"$response costs $5", "dollar sign"),
        (b"$codebook $prompt", "never shows the response"),
        (b"\xff$response", "UTF-8"),
    ],
)
def test_a_bad_template_is_refused(study, map_, tmp_path, text, cause):
    (path := tmp_path / "own.txt").write_bytes(text)
    with pytest.raises(CommandError, match=cause):
        map_("--template", path)


def test_the_default_template_survives_the_form(study):
    assert parse_template(write_template(DEFAULT_TEMPLATE), study.codebook) == DEFAULT_TEMPLATE


@pytest.mark.parametrize(("schema", "sent"), [("json", {"type": "json_object"}), ("none", None)])
def test_a_server_without_strict_schemas(study, llm, map_, schema, sent):
    make_response(study)
    llm.reply = lambda request: error(400, "No schemas.") if request.schema else completion(ANSWER)
    with pytest.raises(CommandError, match="--schema"):
        map_()
    assert "1 labelled" in map_("--schema", schema)
    assert llm.requests[-1].body.get("response_format") == sent
    with pytest.raises(CommandError, match=f"schema {schema}"):
        map_()


def test_prices_turn_tokens_into_dollars(study, llm, map_):
    make_responses(study, 3)
    llm.reply = lambda request: completion(ANSWER, usage=(300, 50))
    assert "at your prices" in map_(*PRICES, "--dry-run")
    assert "Cost: $1.20" in map_(*PRICES)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("usage", [(2000, 800), None, (0, 0)])
def test_a_budget_allows_for_calls_in_flight_and_unknown_tokens(study, llm, map_, usage):
    make_responses(study, 40)
    llm.reply = lambda request: completion(ANSWER, usage=usage)
    with pytest.raises(CommandError, match=r"budget of \$20\.00"):
        map_(*PRICES, "--budget", 20, "--concurrency", 32)
    run = Run.objects.get()
    assert (run.state, run.labelled) == ("stopped", len(llm.requests))
    assert 20 - run.spent / run.labelled < run.spent <= 20
    if usage == (2000, 800):
        assert (run.labelled, run.spent) == (5, pytest.approx(18))


@pytest.mark.parametrize("options", [("--budget", 5), ("--price-in", 1), (*PRICES, "--budget", "nan")])
def test_bad_money_is_refused(study, map_, options):
    make_response(study)
    with pytest.raises(CommandError, match="price"):
        map_(*options)
    assert not Mapper.objects.exists()


def test_a_further_system_joins_the_same_version(study, map_, run, tmp_path):
    for system in ("alpha", "beta"):
        (path := tmp_path / f"{system}.csv").write_text(f"item,prompt,system,response\ni1,Ouch,{system},Rest.\n")
        run("import", "trial", path)
        assert "gpt: 1 call" in map_()
    assert (Mapper.objects.count(), Call.objects.count()) == (1, 2)
