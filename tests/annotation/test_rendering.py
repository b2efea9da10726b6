import pytest
from django.utils.html import escape

from annotation.rendering import render_markdown


def test_markdown_keeps_its_structure():
    html = render_markdown("# Now\n**Call**\n\n3. wait\n\n| a | b |\n|---|---|\n| c | d |")
    assert all(part in html for part in ("<h1>", "<strong>", '<ol start="3">', "<td>d</td>"))


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<think>hm</think> Dear <your name>",
        "![x](http://127.0.0.1:9/x.png)",
        "[click](javascript:alert(1))",
        "[note]: emergency",
        "<!-- go to hospital -->",
    ],
)
def test_text_is_shown_as_written(text):
    assert render_markdown(text) == f"<p>{escape(text)}</p>\n"


@pytest.mark.parametrize("text", ["| a | b |\n|---|---|\n| c | d | ambulance |", ">" * 200 + " ambulance"])
def test_no_word_is_lost(text):
    assert "ambulance" in render_markdown(text)


def test_a_table_and_many_newlines_stay_a_table():
    assert "<td>d</td>" in render_markdown("| a | b |\n|---|---|\n| c | d |" + "\n" * 20_000)


def test_a_long_ordinary_response_is_formatted():
    section = "## Advice\n\nRest at home, and **drink** plenty. If it gets worse:\n\n- call us\n- go to hospital\n\n"
    assert render_markdown(section * 500).count("<strong>drink</strong>") == 500


@pytest.mark.parametrize(
    "text",
    [
        "|a" * 200 + "\n" + "|-" * 200 + "\n" + "<b>\n" * 300,
        "> # a\n<b>\n" * 2000,
        "*" * 2000 + "<b>a" + "*" * 2000,
        "*a* <b> " * 100_000,
    ],
    ids=["padded rows", "quotes that read on", "deep emphasis", "a million characters of marks"],
)
def test_what_is_too_costly_to_format_is_shown_whole_as_text(text):
    assert render_markdown(text) == f'<p class="raw">{escape(text)}</p>'
