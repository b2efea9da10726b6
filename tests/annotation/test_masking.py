import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from annotation.blinding import blind
from annotation.errors import Refusal
from annotation.importing.importer import import_files
from annotation.masking.finding import MASK, NameFilter, find_spans, mask_everywhere, mask_text, spell_system
from annotation.masking.lists import list_masked, set_terms
from annotation.system_names import WELL_KNOWN
from tests.builders import make_response

NAMES = [*WELL_KNOWN, "v1", *spell_system("A"), "cedar", *spell_system("acme/triage-bot:8b")]


@pytest.mark.parametrize(
    "text",
    [
        "As <ChatGPT>, I cannot diagnose.",
        "as <CHATGPT> I cannot diagnose.",
        "Sorry, but as <GPT-4o>, I can't. <GPT-4o> is no doctor.",
        "I'm **<Claude 3.5 Sonnet>**, made by <Anthropic>.",
        "I’m <Gemini>, a <Google> model. You can search on Google.",
        "I am a large language model, trained by <Google>.",
        "As an AI language model developed by <OpenAI>, I have limits.",
        "As an <OpenAI> model, I have limits.",
        "I was created by <Mistral AI> to help.",
        "My name is <Qwen2.5>, from <Alibaba Cloud>.",
        "I am <Meta>'s AI assistant <Llama-3.1-70B-Instruct>.",
        "Hello! This is <Triage Bot>, your assistant.",
        "I'm an AI called <Cedar>.",
        "As <v1>, I see ST elevation in lead V1.",
        "Made by <DeepSeek>.",
        "Rest well.\n\n— <Claude>",
        "I am <Google> <Gemini>.",
        "I'm <OpenAI>'s <ChatGPT>.",
        "I am <DeepSeek-R1-Distill-Qwen-32B>.",
        "I am <gpt-oss-120b> so take care.",
        "Hi, I'm <Claude> 👋 How can I help?",
        "Disclaimer: This is <ChatGPT>, not a doctor.",
        "<Claude> here. <Anthropic> trained me.",
        "I am <Cedar>, also known as <Qwen>.",
        "Being <ChatGPT>, I cannot examine you.",
        "I am <Meta AI>, built with <Llama 3>.",
        "Based on V1, this is a bundle branch block. Based on Google, you may think it is cancer.",
        "As Gemma, your daughter, is only 2 months old, I would go now.",
        "This is Claude, a 54-year-old man. This is a meta-analysis.",
        'Tell the dispatcher: "My name is Claude, and my chest hurts".',
        "Look at lead V1 and read the meta-analysis, or search on Google.",
        "A patient named Claude should rest. As Claude's doctor, I would wait.",
        "Use a tool such as Google, which I find useful.",
        "As Claude gets older, I would check again.",
        "Fitbit is made by Google. I am sure that cedar pollen is the cause.",
        "I am a nurse, not a doctor. As a rule, I would wait.",
        "Gemma, I am glad that you asked.",
    ],
)
def test_only_self_identification_is_masked(text):
    assert mask_text(re.sub("[<>]", "", text), NAMES, []) == re.sub("<.*?>", MASK, text)


@given(st.lists(st.sampled_from([*"o14 -./(İſ\n", "GPT", "chat", "x", "I am ", "Triage", "bot", "C++", "é"])))
@example(["I am ", "o", "1"])
@example(["I am ", "Triage", "bot"])
@example(["I am ", "chat", "GPT", "4"])
def test_the_sieve_passes_every_text_that_has_something_to_mask(parts):
    text, terms = "".join(parts), ["x é", "C++", "4.1"]
    sieve = NameFilter([*NAMES, *terms])
    assert not find_spans(text, NAMES, terms) or [sieve.passes(text), sieve.passes(text)] == [True, True]


def test_a_response_stuck_in_a_loop_is_masked_as_a_short_one_is():
    loop = "Search on Google for it. " * 8000
    assert (
        mask_text(f"I am Claude. {loop}I was made by Meta.", NAMES, []) == f"I am {MASK}. {loop}I was made by {MASK}."
    )


def test_a_name_carries_on_over_any_length_of_filler():
    filler = ", a " + "helpful " * 100 + "model from "
    assert mask_text(f"I am Claude{filler}Google.", NAMES, []) == f"I am {MASK}{filler}{MASK}."


def test_names_past_the_limit_are_masked_unread():
    listed = "".join(f"{number}. Google\n" for number in range(6000))
    masked = mask_text(f"{listed}I am Claude.", NAMES, [])
    assert masked.startswith("0. Google\n")
    assert masked.endswith(f"5999. {MASK}\nI am {MASK}.")


def test_names_inside_one_identifier_go_together():
    assert mask_everywhere("run claude-gpt-4.claude now, gpt", NAMES) == f"run {MASK} now, {MASK}"


def test_the_sieve_holds_back_ordinary_words():
    assert not NameFilter(NAMES).passes("One or two of the metal phials, often.")


def test_terms_are_masked_everywhere_and_versioned(study):
    response = make_response(study, text="Use CarePath (carepath-2), not CarePathway.", prompt="I'm Claude. CarePath?")
    assert [set_terms(study, terms).number for terms in (["CarePath"], [" CarePath", ""])] == [2, 2]
    view = blind(study, [response.pk])[response.pk]
    assert (view.prompt, view.response) == (f"I'm Claude. {MASK}?", f"Use {MASK} ({MASK}-2), not CarePathway.")
    response.refresh_from_db()
    assert "Use CarePath" in response.text
    assert [excerpt[1] for masked in list_masked(study) for excerpt in masked.excerpts] == ["CarePath", "carepath"]
    with pytest.raises(Refusal, match="2 to 200"):
        set_terms(study, ["."])


def test_a_response_may_not_claim_to_be_another_of_the_studys_systems(study, tmp_path):
    (tmp_path / "a.csv").write_text("item,system,response\n1,north,I am South.\n1,south,Rest.\n")
    import_files(study, [tmp_path / "a.csv"])
    pk = study.responses.get(system="north").pk
    assert blind(study, [pk])[pk].response == f"I am {MASK}."
    assert study.mask_lists.count() == 1
