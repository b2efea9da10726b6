"""The JSON that a mapper is asked for, and reading it. Servers do not always enforce the schema."""

import json
import re
from dataclasses import dataclass
from typing import Any

from annotation.codebook import Codebook, Field
from annotation.reasoning import ANY_OPENING, split_reasoning
from mapping.client.replies import RepeatedKey, refuse_repeated_keys

_DECODER = json.JSONDecoder(object_pairs_hook=refuse_repeated_keys, strict=False)
# After the object: more JSON or markup, the rest of a sentence that quotes it, or second thoughts.
_NO_COURTESY = re.compile(
    r"^[a-z,;:\"']|[{}\[\]<>]|(?i:\b(actually|wait|correction|disregard|ignore|mistake|second thoughts?"
    r"|sorry|apolog\w*|oops|hmm+|wrong|incorrect|instead|however|but|rather|reflection|reconsider\w*"
    r"|meant|should be)\b)"
)
UNGRADED = "The reply gives no readable grade for some of the criteria. Any other grades are kept."
_LAST_WORDS = re.compile(r"\b\w++(?=[^\w ]| *+$)")


class BadAnswer(Exception):
    """A reply that gives no label beyond doubt."""


@dataclass(frozen=True)
class ParsedReply:
    values: dict[str, str | None]
    """None for a criterion whose grade cannot be read."""
    rationale: str
    quote: str

    @property
    def failure(self) -> str:
        return UNGRADED if None in self.values.values() else ""


def name_evidence(codebook: Codebook) -> tuple[str, str]:
    """The keys for the rationale and the quote. No field's key starts with an underscore."""
    taken = {field.key for field in codebook.fields}
    return "_rationale" if "rationale" in taken else "rationale", "_quote" if "quote" in taken else "quote"


def ask_for_json(codebook: Codebook, schema: str) -> dict[str, Any]:
    """The request's parameters for one of `Schema`'s modes."""
    formats = {"strict": build_response_format(codebook), "json": {"type": "json_object"}, "none": None}
    return {"response_format": formats[schema]} if formats[schema] else {}


def build_response_format(codebook: Codebook) -> dict[str, Any]:
    """Models write keys in schema order, so the evidence comes before the labels."""
    properties: dict[str, Any] = {key: {"type": "string"} for key in name_evidence(codebook)}
    properties |= {field.key: field.build_json_schema() for field in codebook.fields}
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return {"type": "json_schema", "json_schema": {"name": "labels", "strict": True, "schema": schema}}


def read_answer(codebook: Codebook, content: str) -> ParsedReply:
    found, remark = _find_object(_drop_reasoning(content.strip()))
    rationale, quote = (text if isinstance(text := found.get(key), str) else "" for key in name_evidence(codebook))
    values = {field.key: _read_label(field, found) for field in codebook.fields}
    if remark and _casts_doubt(remark, codebook, values):
        raise BadAnswer("The reply goes on after its JSON object, in a way that leaves the label in doubt.")
    if breaches := codebook.find_breaches(values):
        raise BadAnswer(f"The reply's labels break a rule. {' '.join(breaches)}")
    return ParsedReply(values, rationale, quote)


def find_quote(quote: str, *texts: str) -> bool | None:
    """Whether the quote is in one of the texts, whatever its spacing. None when there is no quote."""
    return any(" ".join(quote.split()) in " ".join(text.split()) for text in texts) if quote.strip() else None


def _drop_reasoning(content: str) -> str:
    if content.startswith(("{", "```")):  # a closing tag here is inside the object, quoted from the response
        return content
    if opening := ANY_OPENING.search(content.partition("{")[0]):  # which may come after a greeting
        content = content[opening.start() :]
    if not (parts := split_reasoning(content)).finished:
        raise BadAnswer("The reply ends before its thinking does.")
    return parts.answer


def _find_object(content: str) -> tuple[dict[str, Any], str]:
    """The object, and what follows it."""
    if (start := content.find("{")) < 0:
        raise BadAnswer("The reply holds no JSON object.")
    try:
        found, end = _DECODER.raw_decode(content, start)
    except RepeatedKey:
        raise BadAnswer("The reply gives two values for one key.") from None
    except (ValueError, RecursionError):
        raise BadAnswer("The reply's JSON is broken.") from None
    # An object in mid-sentence may be one that the model is only quoting from the response.
    lead_in = content[:start].rpartition("\n")[2].strip().lower()
    if lead_in not in ("", "```", "```json"):
        raise BadAnswer("The reply's JSON object does not stand on its own.")
    return dict(found), content[end:].strip().removeprefix("```").strip()


def _casts_doubt(remark: str, codebook: Codebook, values: dict[str, str | None]) -> bool:
    """A label counts as named only at the end of a clause, so that "any other questions" names none."""
    return bool(_NO_COURTESY.search(remark)) or any(
        field.match(word) not in (None, values[field.key])
        for word in set(_LAST_WORDS.findall(remark))
        for field in codebook.fields
        if values[field.key]
    )


def _read_label(field: Field, found: dict[str, Any]) -> str | None:
    """A criterion fails alone: one slip in a long rubric should not cost the other grades."""
    given = found.get(field.key)
    if (code := field.match_json(given)) or field.weight is not None:
        return code
    if given is None:
        raise BadAnswer(f"The reply gives no {'number' if field.averages else 'label'} for {field.key!r}.")
    if field.averages:
        raise BadAnswer(f"The reply's answer for {field.key!r} is not on its scale: {given!r}")
    raise BadAnswer(f"The reply's label for {field.key!r} is not in the codebook: {given!r}")
