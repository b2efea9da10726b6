from annotation.labels import FAILED, MISSING, Ledger, State
from annotation.models import CodebookVersion, Standing, Study
from tests.builders import CODEBOOK, decide, make_response, make_responses, make_round, rate


def final(study, **options):
    ledger = Ledger(Study.objects.get(pk=study.pk), **options)
    field = ledger.codebook.primary
    finals = ledger.finals(field)
    return (field.outcomes[finals.labels[0]] if finals.labels[0] >= 0 else None), State(finals.states[0])


def test_outside_a_round_one_rating_is_enough(study):
    response = make_response(study)
    rate(response, "gpt", "now", "mapper")
    assert final(study) == (None, State.UNCODED)
    rate(response, "a", "home")
    assert final(study) == ("home", State.SINGLE_CODER)
    rate(response, "b", "now")
    assert final(study) == (None, State.DISPUTED)
    rate(response, "b", "home")
    assert final(study) == ("home", State.UNANIMOUS)


def test_the_most_demanding_round_sets_count_and_rule(study):
    response = make_response(study)
    make_round(study, "two", 2)
    make_round(study, "three", 3, rule="majority")
    rate(response, "a", "home")
    rate(response, "b", "home")
    assert final(study) == (None, State.WAITING)
    rate(response, "c", "now")
    assert final(study) == ("home", State.MAJORITY)
    rate(response, "d", "now")
    assert final(study) == (None, State.DISPUTED)


def test_the_latest_decision_stands(study):
    response = make_response(study)
    decide(response, "now")
    decide(response, "visit")
    rate(response, "a", "home")
    assert final(study) == ("visit", State.DECISION)


def test_only_independent_ratings_count(study):
    response = make_response(study)
    rate(response, "a", "home")
    for standing in set(Standing) - {Standing.INDEPENDENT}:
        rate(response, "a", "now", standing=standing)
        rate(response, "b", "now", standing=standing)
    assert final(study) == ("home", State.SINGLE_CODER)


def test_a_failed_generation_is_no_answer(study):
    make_response(study, text="", failure="timeout")
    assert final(study) == ("NO_ANSWER", State.NO_RESPONSE)


def test_ratings_pool_only_while_codes_are_unchanged(study):
    rate(make_response(study), "a", "home")
    CodebookVersion.objects.create(study=study, number=2, source=CODEBOOK.replace("Self-care", "Stay in"))
    assert final(study) == ("home", State.SINGLE_CODER)
    CodebookVersion.objects.create(study=study, number=3, source=CODEBOOK.replace('"visit"', '"clinic"'))
    assert final(study) == (None, State.UNCODED)
    assert final(study, version=2) == ("home", State.SINGLE_CODER)


def test_a_mixture_takes_the_first_label(study):
    first, second, third, _ = make_responses(study, 4)
    rate(first, "a", "home")
    for response, code in ((first, "now"), (second, "now"), (third, None)):
        rate(response, "gpt", code, "mapper")
    labels, origins = Ledger(study).mixture(["final", "gpt"], study.codebook.primary)
    assert (labels.tolist(), origins.tolist()) == ([0, 2, FAILED, MISSING], [0, 1, -1, -1])
