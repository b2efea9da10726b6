import pytest

from annotation.reasoning import split_reasoning


@pytest.mark.parametrize(
    "text",
    [
        "<think>\nDraft.\n</think>\n\nRest.",
        " <THINKING>Draft.</THINKING>Rest.",
        "[THINK]Draft.[/THINK]Rest.",
        "\ufeff<think>Draft.</think>Rest.",
        "<thought>Draft.</thought>Rest.",
        "◁think▷Draft.◁/think▷Rest.",
        "<|channel|>analysis<|message|>Draft.<|channel|>final<|message|>Rest.",
        "<think></think><think>Draft.</think> Rest.",
        "Draft.\n</think>\n\nRest.",
        "Draft. </think>\nRest.",
    ],
)
def test_leading_reasoning_is_split_from_the_answer(text):
    assert split_reasoning(text) == ("Draft.", "Rest.", True)


@pytest.mark.parametrize("text", ["<think>Draft.", "[THINK]Draft.", "<think></think>\n<think>Draft."])
def test_a_text_that_ends_inside_its_reasoning_has_no_answer(text):
    assert split_reasoning(text) == ("Draft.", "", False)


@pytest.mark.parametrize(
    "text",
    [
        "  Rest.\n",
        "Rest. <think>Or not?</think>\nYes.",
        "Close it with `</think>` as usual.",
        "A </think> tag ends it.",
    ],
)
def test_any_other_text_is_left_as_it_is(text):
    assert split_reasoning(text) == ("", text, True)
