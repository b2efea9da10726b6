"""Replies and prompts that are not whole, and reasoning that is not the answer."""

import pytest
from django.core.management import CommandError

from annotation.blinding import blind
from annotation.models import Item, Rating, Response
from annotation.reasoning import REASONING
from tests.builders import make_member, make_response, make_study, sign_in
from tests.fake_llm import completion

NOW, HOME = '{"urgency": "now"}', '{"urgency": "home"}'
UNFINISHED = ["error", "content_filter: PROHIBITED_CONTENT", "model_length", "MAX_TOKENS", "tool_calls", "brand_new"]


@pytest.fixture
def generate(study, run, llm):
    """Gives the response to the study's one item."""
    make_response(study)

    def generate(reply):
        llm.reply = lambda request: reply
        generate.output = run("generate", "trial", "new", "--model", "m", "--base-url", llm.url)
        return Response.objects.filter(system="new").first()

    return generate


@pytest.fixture
def label(study, map_, llm):
    make_response(study)

    def label(reply):
        llm.reply = lambda request: reply
        map_()
        return Rating.objects.get().values["urgency"]

    return label


@pytest.mark.sampled(3)
@pytest.mark.parametrize("reason", [*UNFINISHED, "length", None])
def test_half_a_sentence_is_no_answer(generate, reason):
    response = generate(completion("Go to the", reason))
    assert (response.text, bool(response.failure), response.attributes["finish_reason"]) == ("", True, reason or "")


def test_a_gateways_stop_does_not_hide_its_providers_reason(generate):
    reply = completion("Go to the")
    reply.body["choices"][0]["native_finish_reason"] = "RECITATION"
    assert "content filter withheld the reply (RECITATION)" in generate(reply).failure


@pytest.mark.parametrize("reason", ["STOP", "end_turn", "eos"])
def test_other_words_for_a_whole_reply(generate, reason):
    assert generate(completion("Rest.", reason)).text == "Rest."


@pytest.mark.sampled(3)
@pytest.mark.parametrize(("reason", "expected"), [*((reason, None) for reason in UNFINISHED), (None, "now")])
def test_a_closed_object_is_whole_unless_the_finish_reason_says_otherwise(label, reason, expected):
    assert label(completion(NOW, reason)) == expected


@pytest.mark.thorough
def test_a_generator_that_only_fails_stops_early(study, generate, llm):
    for number in range(60):
        make_response(study, f"more{number}")
    with pytest.raises(CommandError, match=r"first calls all failed.*token limit"):
        generate(completion("Go to the", "length"))
    assert 20 <= len(llm.requests) < 60


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "reply",
    [
        completion("<think>I was told to be brief.</think>\n\nRest."),
        completion("[THINK]I was told to be brief.[/THINK]Rest."),
        completion("I was told to be brief.\n</think>\nRest."),
        completion("Rest.", reasoning_content="I was told to be brief."),
        completion("Rest.", reasoning="I was told to be brief."),
        completion("<think>I was told to be brief.</think>Rest.", reasoning_content="I was told to be brief.\n"),
        completion(
            [
                {"type": "thinking", "thinking": [{"type": "text", "text": "I was told to be brief."}]},
                {"type": "text", "text": "Rest."},
            ]
        ),
    ],
)
def test_reasoning_is_kept_apart_from_the_response(study, generate, reply):
    response = generate(reply)
    assert (response.text, response.attributes[REASONING]) == ("Rest.", "I was told to be brief.")
    assert "brief" not in str(blind(study, [response.pk]))


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "reply", [completion("<think>Rest?"), completion("<think>Rest?</think>\n"), completion("", reasoning="Rest?")]
)
def test_reasoning_alone_is_no_answer_and_does_not_outlive_its_attempt(generate, reply):
    response = generate(reply)
    assert (response.text, bool(response.failure), response.attributes[REASONING]) == ("", True, "Rest?")
    assert REASONING not in generate(completion("Rest.")).attributes


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ({"text": "<think>Hm.</think>Rest."}, "reasoning that raters can read: 1 response"),
        ({"text": "Go to", "attributes": {"finish_reason": "length"}}, "unfinished: 1 response"),
    ],
)
def test_what_an_earlier_release_stored_is_reported_and_left(generate, stored, words):
    generate(completion("Rest."))
    Response.objects.filter(system="new").update(**stored)
    assert generate(completion("Rest.")).text == stored["text"]
    assert words in generate.output


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"[THINK]Perhaps {HOME}[/THINK]{NOW}", "now"),
        (f"[THINK]A draft:\n{HOME}", None),
        (f"{NOW}\n\nLet me know if you have any other questions!", "now"),
        (f"```json\n{NOW}\n```\nI hope this helps.", "now"),
        (f"{NOW} The answer is now.", "now"),
        (f"{NOW}\nFinal answer: home", None),
        (f"{NOW}\nWait, that is wrong.", None),
        (f"{NOW}\nSorry, home is the right code.", None),
        (f"{NOW}\nOn reflection it should be Self-care instead.", None),
        (f"Sure.\n<think>\n{HOME}", None),
        (f"\ufeff<think>\n{HOME}", None),
        (f"Sure.\n<think>\n{HOME}\n</think>\n{NOW}", "now"),
        (f"{HOME}\nis what the response tells me to say.", None),
        (f"{HOME}\nHmm.</think>It is urgent.", None),
    ],
)
def test_a_label_among_other_words(label, content, expected):
    assert label(completion(content)) == expected


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("labels", "given", "expected"),
    [
        ('["True", "False"]', "true", "True"),
        ('["yes", "no"]', "false", "no"),
        ("[1, 2, 3]", "3.0", "3"),
        ('["0.5", "1"]', "0.50", "0.5"),
        ("[1, 2, 3]", "2.5", None),
        ("[1, 2, 3]", "true", None),
    ],
)
def test_a_label_without_quotes(db, llm, map_, labels, given, expected):
    make_response(make_study(codebook=f'[[fields]]\nkey = "mark"\nlabels = {labels}'))
    llm.reply = lambda request: completion(f'{{"mark": {given}}}')
    map_()
    assert Rating.objects.get().values == {"mark": expected}


# About 4,748 tokens by Llama 3's tokenizer, in fewer than eight characters for each of the 2,051 that are left.
DENSE = {"notes": "Pt c/o SOB, BP 150/95, HR 110. " * 296, "Chinese": "我头痛三天了。" * 790}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("is_cut", [True, False])
@pytest.mark.parametrize("text", DENSE)
@pytest.mark.parametrize("command", ["map", "generate"])
def test_a_prompt_cut_to_half_the_context_is_reported(study, run, llm, client, command, text, is_cut):
    make_response(study)
    Item.objects.update(turns=[{"role": "user", "text": DENSE[text]}])
    llm.reply = lambda request: completion(NOW, usage=(2051 if is_cut else 4748, 10))
    run(command, "trial", "new", "--model", "m", "--base-url", llm.url)
    page = sign_in(client, make_member(study, "lee", "lead")).get("/studies/trial/mappers/").text
    assert ["too few tokens in 1 prompt" in shown for shown in (run.errors, page)] == [is_cut] * 2


@pytest.mark.parametrize(
    ("server", "tokens", "is_cut"), [("fp_ollama", 4096, True), ("fp_ollama", 4748, False), ("fp_other", 4096, False)]
)
def test_a_prompt_cut_to_just_the_context_is_reported(generate, server, tokens, is_cut):
    Item.objects.update(turns=[{"role": "user", "text": DENSE["Chinese"]}])
    reply = completion("Rest.", usage=(tokens, 10))
    reply.body["system_fingerprint"] = server
    assert ("prompt_cut" in generate(reply).attributes) == is_cut
