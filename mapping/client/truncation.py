"""Noticing that a server read only part of a prompt, which shows in nothing but its count of tokens."""

import string

from mapping.client.replies import Completion
from mapping.client.requests import Body, count_characters

CHARACTERS_A_TOKEN = 4
"""For English prose."""
_MARGIN = 0.85
# Servers that may cut a prompt to just their context. From any other, so round a count is chance.
_CUT_TO_FIT, _CONTEXT_STEP = {"fp_ollama"}, 1024
# What each byte of UTF-8 is: a letter, a digit, punctuation, the start of a Chinese or Japanese character, or neither.
_KINDS = {
    "a": string.ascii_letters.encode(),
    "0": string.digits.encode(),
    ".": string.punctuation.encode(),
    "c": bytes(range(0xE3, 0xEA)),
}
_KIND_OF = bytes(next((ord(kind) for kind, own in _KINDS.items() if byte in own), 0) for byte in range(256))


def is_prompt_cut(body: Body, reply: Completion) -> bool:
    if not (prompt_tokens := reply.prompt_tokens):
        return False
    if reply.fingerprint in _CUT_TO_FIT and prompt_tokens > _CONTEXT_STEP and not prompt_tokens % _CONTEXT_STEP:
        return True
    least = sum(count_least_tokens(message["content"]) for message in body["messages"])
    return prompt_tokens < max(_MARGIN * least, count_characters(body) / CHARACTERS_A_TOKEN / 2)


def count_least_tokens(text: str) -> int:
    """Tokenizers split at spaces, before punctuation and around numbers, however large their vocabulary.

    It counts pairs of bytes, since it runs for every reply and a regular expression would cost far more.
    """
    data = text.encode(errors="replace")
    kinds = data.translate(_KIND_OF)
    splits = sum(map(kinds.count, (b"a.", b"0.", b".0", b"a0", b"0a", b"000")))
    return len(data.split()) + splits + kinds.count(b"c") // 2
