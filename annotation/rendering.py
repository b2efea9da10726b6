"""Markdown to safe HTML, losing none of the words, in linear time."""

import re
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

_TAGS = {
    *("p", "br", "hr", "blockquote", "pre", "code", "em", "strong", "s", "ul", "ol", "li"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
}
_CLEANER = nh3.Cleaner(tags=_TAGS, attributes={"ol": {"start"}})
# A step is a few microseconds of the parser's work: a token, half an inline mark, or a look at a short line.
_MOST_STEPS = 100_000
_STEPS_A_CHARACTER, _SPARE_STEPS, _CHARACTERS_A_STEP = 5, 2000, 20
_INLINE_MARKS = "\r\n!#$%&*+-:<=>@[\\]^_`{|}~"
_MOST_NESTING = 100


class _TooCostly(Exception):
    """Formatting this text would take too long."""


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # This preset escapes HTML, so `<think>` shows as written. Links and images stay text: nothing loads or hides.
    parser = MarkdownIt("js-default", {"breaks": True}).disable(["image", "link", "autolink", "reference"])
    parser.block.ruler.before("table", "meter", _meter, {"alt": ["paragraph", "blockquote", "list"]})
    return parser


def render_markdown(text: str) -> SafeString:
    """Shows the text as written where formatting would lose words or take too long."""
    with suppress(_TooCostly):
        if not _drops_words(text, html := _format(text)):
            return SafeString(_CLEANER.clean(html))
    return format_html('<p class="raw">{}</p>', text)


def _format(text: str) -> str:
    steps = min(_MOST_STEPS, _SPARE_STEPS + _STEPS_A_CHARACTER * len(text)) - len(text) // _CHARACTERS_A_STEP
    if steps < 0 or (steps := steps - 2 * sum(map(text.count, _INLINE_MARKS))) < 0:
        raise _TooCostly
    parser = _parser()
    tokens = parser.parse(text, {"steps": steps})
    # The cleaner is quadratic in the depth of emphasis, which the parser does not limit.
    if any(inner.level > _MOST_NESTING for token in tokens for inner in token.children or ()):
        raise _TooCostly
    return str(parser.renderer.render(tokens, parser.options, {}))


def _meter(state: "StateBlock", line: int, end: int, silent: bool) -> bool:
    """A block rule that never matches. The parser rereads lines for quotes and lists, and pads tables' short rows."""
    start, stop = state.bMarks[line] + state.tShift[line], state.eMarks[line]
    steps = 1 + (stop - start) // _CHARACTERS_A_STEP
    if not silent and state.src.startswith(">", start):  # a quote may read on to the next blank line, asking no rule
        steps += next((later for later in range(line, end) if state.isEmpty(later)), end) - line
    state.env["steps"] -= steps
    if state.env["steps"] < len(state.tokens):
        raise _TooCostly
    return False


def _drops_words(text: str, html: str) -> bool:
    """Markdown discards a table row's surplus cells, and whatever is nested too deeply."""
    if "<table>" not in html and html.count("<blockquote>") + html.count("<li>") < 40:
        return False
    words = re.compile(r"[^\W\d_]{2,}")
    shown = words.findall(re.sub(r"<[^>]*>|&(?:lt|gt|amp|quot);", " ", html))
    return len(shown) < len(words.findall(re.sub(r"(?m)^[^\S\n]*+(```|~~~).*|&#?\w++;", " ", text)))
