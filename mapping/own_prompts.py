"""A user's own prompt template, as text and as messages."""

import re
from pathlib import Path
from string import Template

from annotation.codebook import Codebook
from annotation.errors import Refusal
from mapping.calling.bodies import Messages

PLACEHOLDERS = ("codebook", "material", "prompt", "response", "subject", "format")
_ROLE_LINE = re.compile(r"^--- (system|user|assistant) ---[ \t]*$", re.MULTILINE)
_IN_BRACES = re.compile(r"(?<!\$)\{ *[A-Za-z_][\w.]* *\}")


def read_template(path: Path, codebook: Codebook) -> Messages:
    try:
        return parse_template(path.read_text("utf-8-sig"), codebook)
    except OSError as error:
        raise Refusal(f"The template {path} cannot be read: {error.strerror}. Check its path.") from None
    except UnicodeError:
        raise Refusal(f"The template {path} is not UTF-8 text. Save it as UTF-8.") from None


def parse_template(text: str, codebook: Codebook) -> Messages:
    """A line such as `--- system ---` starts a message. Text before any such line is the user's."""
    text = text.replace("\r\n", "\n")
    used = _check_placeholders(text, codebook.subject)
    parts = ["user", *_ROLE_LINE.split(text)]
    messages = [
        {"role": role, "content": content.strip()}
        for role, content in zip(parts[::2], parts[1::2], strict=True)
        if content.strip()
    ]
    if "format" not in used:  # without it no reply could be read
        messages[-1]["content"] += "\n\n$format"
    return messages


def write_template(messages: Messages) -> str:
    return "\n\n".join(f"--- {message['role']} ---\n{message['content']}" for message in messages)


def _check_placeholders(text: str, subject: str) -> list[str]:
    template = Template(text)
    known = [name for name in PLACEHOLDERS if name != "response" or subject == "response"]
    choices = f"Use {', '.join(f'${name}' for name in known)}."
    if "\0" in text:
        raise Refusal("The template holds a NUL character. Save it as plain UTF-8 text.")
    if not template.is_valid():
        raise Refusal("The template has a $ that starts no placeholder. Write $$ for a dollar sign.")
    # `get_identifiers` is quadratic in the number of names.
    used = [name for found in template.pattern.finditer(text) if (name := found["named"] or found["braced"])]
    if unknown := [*(f"${name}" for name in used if name not in known), *_IN_BRACES.findall(text)]:
        raise Refusal(f"The template has an unknown placeholder, {unknown[0]}. {choices}")
    if not {"material", subject} & set(used):
        raise Refusal(f"The template never shows the {subject} to be labelled. Add $material or ${subject}.")
    return used
