from annotation.coding.answers import Answer, skip_assignment
from annotation.coding.claims import claim_next
from annotation.models import Import, Study
from annotation.rounds.progress import count_coded, count_hasty
from annotation.versions import revise_codebook
from tests.builders import (
    CODEBOOK,
    make_member,
    make_response,
    make_responses,
    make_round,
    make_study,
    rate,
    save_answer,
)


def test_an_answer_is_hasty_against_the_length_of_prompt_and_response(study):
    response = make_response(study, prompt="頭" * 100, text="é" * 300)
    response.item.turns.append({"role": "assistant", "text": "x" * 100})
    response.item.save()
    hasty = rate(response, "hasty", "home", seconds=4.9)
    rate(response, "quick", "home", seconds=5)
    rate(response, "offline", "home")
    rate(response, "practising", "home", seconds=1, standing="practice")
    rate(response, "gpt", "home", "mapper", seconds=1)
    imported = Import.objects.create(study=study, published_at=response.study.created_at)
    rate(response, "imported", "home", seconds=1, source=imported)
    assert count_hasty(study) == {hasty.rater_id: 1}


def test_where_prompts_are_coded_only_the_prompt_is_read(db):
    study = make_study(codebook='subject = "prompt"\n' + CODEBOOK)
    response = make_response(study, prompt="x" * 200, text="x" * 5000)
    hasty, _ = rate(response, "hasty", "home", seconds=1), rate(response, "quick", "home", seconds=3)
    assert count_hasty(study) == {hasty.rater_id: 1}


def test_revised_withdrawn_and_outdated_answers_are_left_out(study):
    make_responses(study, 4)
    make_round(study, coders=1)
    ana, keys = make_member(study, "ana"), []
    for _ in range(4):
        keys.append(claim_next(ana).key)
        save_answer(ana, keys[-1], Answer({"urgency": "home"}, seconds=0.1))
    save_answer(ana, keys[0], Answer({"urgency": "now"}, seconds=0.1))
    skip_assignment(ana, keys[1], "I know this patient.")
    assert (count_coded(study), count_hasty(study)) == ({ana.rater_id: 3}, {ana.rater_id: 2})

    revise_codebook(study, CODEBOOK.replace('"visit"', '"clinic"'))
    study = Study.objects.get()
    assert count_coded(study) == count_hasty(study) == {}
