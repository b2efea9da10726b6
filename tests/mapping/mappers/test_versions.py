import pytest
from django.core.management import CommandError

from annotation.models import CodebookVersion, MaskList, Rater, Rating
from mapping.mappers import prompts
from mapping.models import Mapper
from tests.builders import CODEBOOK, make_member, make_responses, rate
from tests.fake_llm import error


@pytest.fixture(autouse=True)
def responses(study, llm):
    llm.reply = lambda request: error(404, "No such model.") if request.body["model"] == "typo" else None
    return make_responses(study, 2)


def versions():
    return list(Mapper.objects.order_by("rater__version").values_list("rater__version", "model"))


def test_other_settings_take_a_new_version(llm, map_):
    map_()
    for change in (["--model", "other"], ["--param", "seed=1"], ["--base-url", f"{llm.url}/2"]):
        with pytest.raises(CommandError, match="--new-version"):
            map_(*change)
    assert "gpt@2: 2 calls" in map_("--new-version", model="other")
    assert "nothing left" in map_("--new-version", model="other")
    assert "nothing left" in map_(name="gpt@1")
    with pytest.raises(CommandError, match="model m"):
        map_(name="gpt@1", model="other")
    assert (versions(), len(llm.requests)) == ([(1, "m"), (2, "other")], 4)


@pytest.mark.parametrize("changed", ["codebook", "mask list", "prompt"])
def test_what_the_model_reads_is_frozen_too(study, map_, monkeypatch, changed):
    map_()
    if changed == "codebook":
        CodebookVersion.objects.create(study=study, number=2, source=CODEBOOK.replace("No visit", "Stay in"))
    elif changed == "mask list":
        MaskList.objects.create(study=study, number=99, terms=["Answer"])
    else:
        monkeypatch.setattr(prompts, "_describe_reply", lambda codebook: "Reworded in a later release.")
    with pytest.raises(CommandError, match=f"another {changed}"):
        map_()


def test_another_spelling_of_the_same_settings_is_the_same_version(llm, map_):
    map_("--param", "seed=1", "--param", "top_p=0.5")
    again = map_("--param", "top_p=0.5", "--param", "seed=1", "--base-url", f"{llm.url}/", "--concurrency", 2)
    assert "nothing left" in again


def test_a_version_with_no_calls_is_replaced(map_):
    with pytest.raises(CommandError, match="No such model"):
        map_(model="typo")
    map_()
    assert versions() == [(1, "m")]


def test_going_back_from_a_version_that_never_worked_costs_nothing(map_):
    map_()
    with pytest.raises(CommandError, match="No such model"):
        map_("--new-version", model="typo")
    assert "nothing left" in map_()
    assert (versions(), Rater.objects.count(), Rating.objects.count()) == ([(1, "m")], 1, 2)


@pytest.mark.parametrize(
    ("name", "cause"), [("ann", "a coder"), ("ANN", "a coder"), ("old", "imported"), ("final", "reserved")]
)
def test_a_taken_name_is_refused(study, responses, llm, map_, name, cause):
    make_member(study, "ann")
    rate(responses[0], "old", "now", kind="mapper")
    with pytest.raises(CommandError, match=cause):
        map_(name=name)
    assert not llm.requests


@pytest.mark.parametrize("pair", ["seed", "seed=x", "seed=NaN", 'stop="\\u0000"', "stream=true", 'api_key="hunter2"'])
def test_a_bad_parameter_is_refused(map_, pair):
    with pytest.raises(CommandError) as refusal:
        map_("--param", pair)
    assert "hunter2" not in str(refusal.value)
    assert not versions()
