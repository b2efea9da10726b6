"""Reads messages out of a chat template or a transcript, which is how a harness logs what it sent."""

import re

from annotation.chat.messages import ASSISTANT, SPEAKERS, SYSTEM, USER, Said

_NAME = "|".join(SPEAKERS)
_TOKEN = r"<[|｜][\w▁]{1,30}[|｜]>|</?s>|<(?:bos|sop|start_of_turn|end_of_turn)>|\[gMASK\]"
_MARKS = {
    **dict.fromkeys(("<<sys>>", "[system_prompt]"), SYSTEM),
    **dict.fromkeys(("[inst]", "<</sys>>", "[/system_prompt]"), USER),
    "[/inst]": ASSISTANT,
}
_MARK = "|".join(map(re.escape, _MARKS))
_HEADER = re.compile(rf"<[|｜]({_NAME})(?:_token)?[|｜]>|(?:{_TOKEN})({_NAME})(?=<|\n|$)|({_MARK})", re.IGNORECASE)
_TOKENS = re.compile(rf"<\|channel\|>\w+|{_TOKEN}")
_LINE = r"(?:#{1,6} |\*\*)?(%s):(?:\*\*)?|\[(%s)\]:?|={3,80} (%s) message ={3,80}|(?-i:(%s))\r?\n"
_TRANSCRIPT = re.compile(
    "^(?:{})".format(_LINE % (("system|user|human|assistant|ai",) * 4)), re.IGNORECASE | re.MULTILINE
)
_ENTRY = re.compile(r"\n\w[\w ]{0,20}: ")
OPENING = re.compile(rf"\s*+(?:{_TOKEN}|{_MARK}|{_LINE % ((SYSTEM,) * 4)})", re.IGNORECASE)


def read_template(text: str) -> list[Said] | None:
    """For a text that has the OPENING of one."""
    text = text.lstrip()
    is_transcript = bool(_TRANSCRIPT.match(text))
    headers = list((_TRANSCRIPT if is_transcript else _HEADER).finditer(text))
    # What stands before the first speaker is the system's, in a template that has no header for it.
    messages = [Said(SYSTEM, "")] if headers and _TOKENS.sub("", text[: headers[0].start()]).strip() else []
    for header, end in zip(headers, [*(header.start() for header in headers[1:]), len(text)], strict=False):
        name, body = header[header.lastindex or 0].casefold(), text[header.end() : end]
        speaker, said = _MARKS.get(name) or SPEAKERS[name], _TOKENS.sub("", body).strip()
        messages.append(Said(speaker, "", said) if body.startswith("<|channel|>analysis") else Said(speaker, said))
    if is_transcript and _is_form(messages):
        return None
    # Without a user's turn it is a user's text that imitates a template.
    return messages if any(said.speaker == USER and said.text for said in messages) else None


def _is_form(messages: list[Said]) -> bool:
    """`System: Windows 11` may head a bug report, which has other such lines, and no sentence there."""
    first = messages[0].text.partition("\n")[0].strip()
    is_sentence = len(first.split()) > 4 or first.endswith((".", "!"))
    has_entries = any(_ENTRY.search(said.text) for said in messages)
    return not is_sentence and (has_entries or [said.speaker for said in messages[1:2]] != [USER])
