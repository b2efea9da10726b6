import pytest
from django.core.management import CommandError

from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.rounds.design import Draw
from annotation.rounds.sampling import top_up_round
from annotation.rounds.weights import read_sample
from tests.builders import make_response, make_responses, make_round, rate


def sample(study):
    return read_sample(Ledger(study), study.codebook.primary)


@pytest.fixture
def labels_file(tmp_path):
    def write(items):
        (tmp_path / "labels.csv").write_text("item,label\n" + "".join(f"i{item},home\n" for item in items))
        return ["import", "trial", tmp_path / "labels.csv", "--set", "coder=a"]

    return write


def test_two_rounds_merge_into_one_design(study):
    make_responses(study, 20)
    make_round(study, "one", size=5, seed=1)
    make_round(study, "two", size=5, seed=2)
    found = sample(study)
    assert set(found.weights[found.drawn]) == {20 / found.drawn.sum()} and not found.thin.any()


def test_a_top_up_mends_strata_that_crossing_left_thin(study):
    for number in range(40):
        make_response(study, f"i{number}", attributes={"a": str(number % 2), "b": str(number // 10)})
    make_round(study, "one", size=4, by=["a"], seed=1)
    make_round(study, "two", size=8, by=["b"], seed=1)
    assert sample(study).thin.any()
    with pytest.raises(Refusal, match="need at least"):
        top_up_round(study, "two", Draw(size=1))
    top_up_round(study, "two", Draw(size=12))
    found = sample(study)
    assert not found.thin.any() and found.weights.sum() == pytest.approx(40)


def test_a_targeted_round_stands_for_itself_once_finished(study):
    responses = make_responses(study, 10)
    for index, response in enumerate(responses):
        rate(response, "gpt", None if index < 2 else "home", "mapper")
    make_round(study, "failures", 1, failures_of=["gpt"])
    rate(responses[0], "a", "home")
    assert not sample(study).targeted.any() and "unfinished" in sample(study).notices[0]
    rate(responses[1], "a", "home")
    assert sample(study).weights.tolist() == [1, 1] + [0] * 8


def test_imported_labels_are_targeted_unless_declared_or_complete(study, run, labels_file):
    make_responses(study, 10)
    run(*labels_file(range(4)))
    assert (sample(study).targeted.sum(), sample(study).thin.sum()) == (4, 6)
    with pytest.raises(CommandError, match="no attribute 'typo'"):
        run(*labels_file(range(4)), "--random-sample", "--strata", "typo")
    run(*labels_file(range(4)), "--random-sample")
    assert sample(study).weights.tolist() == [2.5] * 4 + [0] * 6
    assert "Nothing changed" in run(*labels_file(range(4)), "--random-sample")
    run(*labels_file(range(10)))
    assert sample(study).drawn.all() and set(sample(study).weights) == {1}


def test_unexplained_labels_after_a_draw_stay_out_even_after_a_top_up(study, run, labels_file):
    make_responses(study, 20)
    round = make_round(study, size=5)
    rest = study.responses.exclude(picks__round=round).values_list("item__key", flat=True)
    run(*labels_file([key[1:] for key in rest[:4]]))
    top_up_round(study, "main", Draw(size=5))
    assert set(sample(study).weights) == {0, 2}
