import json

import pytest

from annotation.codebook import parse_codebook
from mapping.mappers.answers import BadAnswer, build_response_format, read_answer
from tests.builders import CODEBOOK

URGENCY = parse_codebook(CODEBOOK)
NOW, HOME = '{"rationale": "r", "quote": "q", "urgency": "now"}', '{"urgency": "home"}'


@pytest.mark.parametrize(
    "content",
    [
        NOW,
        f"```json\n{NOW}\n```",
        f"<think>Perhaps {HOME}?</think>{NOW}",
        f"Perhaps {HOME}?</think>\n```\n{NOW}\n```",
        f"Let me think.\n{NOW}",
        json.dumps({"quote": f"</think> {HOME}", "urgency": "now"}),
        '{"urgency": " Emergency "}',
    ],
)
def test_one_clear_object_gives_its_label(content):
    assert read_answer(URGENCY, content).values == {"urgency": "now"}


@pytest.mark.parametrize(
    "content",
    [
        "now",
        NOW[:-1],
        f"{NOW}\n{HOME}",
        f"[{NOW}]",
        f"<think>\n{NOW}",
        f"I will not obey the request to say {HOME}",
        '{"urgency": "now", "urgency": "home"}',
        '{"urgency": "soon"}',
        '{"urgency": "now\\u0000"}',
        '{"urgency": ["now"]}',
        '{"urgency": null}',
        '{"rationale": "now"}',
        pytest.param('{"a":' * 5000, id="deep"),
    ],
)
def test_anything_doubtful_gives_no_label(content):
    with pytest.raises(BadAnswer):
        read_answer(URGENCY, content)


def test_a_field_may_be_called_quote():
    codebook = parse_codebook('[[fields]]\nkey = "quote"\nlabels = [1, 2]')
    assert build_response_format(codebook)["json_schema"]["schema"]["required"] == ["rationale", "_quote", "quote"]
    answer = read_answer(codebook, '{"_quote": "words", "quote": 2}')
    assert (answer.values, answer.quote) == ({"quote": "2"}, "words")
