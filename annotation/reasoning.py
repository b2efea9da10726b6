"""Finds the reasoning that a model wrote before its answer. No Django."""

import re
from typing import NamedTuple

REASONING = "reasoning"
"""The response's attribute that keeps it, hidden from raters as attributes are."""
REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
"""Where servers put it in a message, beside the content."""

_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning", "seed:think")},
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
    "<|start|>assistant<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
    "<|channel>thought": "<channel|>",
    "<unused94>thought": "<unused95>",
}
_ANY_CASE = re.IGNORECASE | re.ASCII
_OPENING = re.compile(rf"[\s\ufeff\u200b]*+({'|'.join(map(re.escape, _MARKS))})", _ANY_CASE)
ANY_OPENING = re.compile("|".join(map(re.escape, _MARKS)), _ANY_CASE)
_CLOSINGS = {opening: re.compile(re.escape(closing), _ANY_CASE) for opening, closing in _MARKS.items()}
_ANY_CLOSING = re.compile("|".join(map(re.escape, _MARKS.values())), _ANY_CASE)
_UNDECORATED = re.compile(r"analysis(.*?)assistantfinal", re.DOTALL)  # gpt-oss, decoded without its special tokens
_OPENED_BY = {closing: opening for opening, closing in reversed(_MARKS.items())}


class Reasoned(NamedTuple):
    reasoning: str
    answer: str
    finished: bool = True
    """False where the text ends inside its reasoning, and so has no answer."""


def may_have_reasoning(text: str) -> bool:
    """Most texts have no mark's first character, and looking for those is many times faster than a search."""
    return "<" in text or "[" in text or "◁" in text or text.startswith(("analysis", "Thinking:"))


def hints_at_reasoning(text: str) -> bool:
    """For a text that `split_reasoning` has left. promptfoo writes `Thinking:`, and marks no end."""
    return text.startswith("Thinking:") or (may_have_reasoning(text) and _ANY_CLOSING.search(text) is not None)


def split_reasoning(text: str) -> Reasoned:
    """Only blocks that lead the text are reasoning. A text with none is its own answer, unchanged."""
    if undecorated := _UNDECORATED.match(text):
        return Reasoned(undecorated[1].strip(), text[undecorated.end() :].lstrip())
    blocks: list[str] = []
    at = 0
    while opening := _OPENING.match(text, at):
        if not (closing := _CLOSINGS[opening[1].lower()].search(text, opening.end())):
            return Reasoned(_join([*blocks, text[opening.end() :]]), "", finished=False)
        blocks.append(text[opening.end() : closing.start()])
        at = closing.end()
    if not blocks and (closing := _find_unopened(text)):
        blocks, at = [text[: closing.start()]], closing.end()
    return Reasoned(_join(blocks), text[at:].lstrip()) if blocks else Reasoned("", text)


def _find_unopened(text: str) -> re.Match[str] | None:
    """Some chat templates write the opening mark into the prompt, so that a reply has only the closing one."""
    if not may_have_reasoning(text) or not (closing := _ANY_CLOSING.search(text)):
        return None
    before, after = text[: closing.start()], text[closing.end() :]
    mentioned = before.endswith((" ", "`", '"', "'")) and not after.lstrip(" ").startswith(("\n", "\r", "{"))
    return None if mentioned or _OPENED_BY[closing[0].lower()] in before.lower() else closing


def _join(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, blocks)))
