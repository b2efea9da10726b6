"""The rule mapper: it reads the label that a system states itself, as in `## Answer: Yes`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from annotation.blinding import find_fields
from annotation.codebook import NO_ANSWER, Field
from annotation.errors import Refusal
from annotation.models import Study
from annotation.reasoning import split_reasoning
from annotation.text import normalize
from mapping.mappers.local import (
    PendingResults,
    draft_local,
    make_checked_result,
    read_texts,
    require_choices,
    run_local,
)
from mapping.mappers.results import MapperResult, check_has_text, list_pending
from mapping.mappers.versions import MapperRequest
from mapping.models import Mapper, Run

EDITION = 3
"""Raise it when `StatedReader` would read any text differently, so that labels of the two never mix."""

_BETWEEN = r"\s:,()\[\]\-–"
_GAP = f"[{_BETWEEN}]+"
_HEADING = re.compile(r"^#+\s*")
_LEAD = re.compile(r"(?:[\s:>•\"'“‘(\[#]|[-–](?=\s)|–)*")
# A hyphen or point inside a word ends nothing: "No-show" is not "No", and "1.5" is not "1".
_STOP = r"\s*(?:$|[;!()\[\]\"”–]|['’](?!\w)|[.,:](?!\d)|-(?!\w)|(?<=\s)-)"
_ENDED = re.compile(_STOP)
_ALONE = re.compile(rf"{_STOP}|\s*[/|]|\s+(?:or|and|if)\b")
_EXPLAINED = re.compile(rf"{_STOP}|\s+(?:because|since|as|given|based|per|due|the|this|there|it)\b")
_ALTERNATIVE = re.compile(r"[^\w/|]*(?:or\b|[/|])")
_OFFERED = re.compile(r"(?:[^\w\s]|\b(?:or|and|but|else|otherwise|maybe|perhaps|possibly|probably))\s*$")


def map_rules(request: MapperRequest) -> Run:
    study = request.study
    if study.codebook.subject == "prompt":
        raise Refusal("This codebook labels prompts, and rules read what a response states. Use another mapper.")
    choices = {field.key for field in require_choices(study.codebook, "Reading stated answers")}
    if not (stated := {field.key: field.stated for field in study.codebook.fields if field.stated.strip()}):
        raise Refusal(
            'No field says where a system states its label. Add a line such as stated = "## Answer:" '
            "to a field of the codebook."
        )
    if other := next((key for key in stated if key not in choices), None):
        raise Refusal(f"Rules read one label out of a list, and {other!r} is not one. Remove its `stated`.")
    check_has_text(study, request.round_name)

    def find_pending(mapper: Mapper) -> PendingResults:
        pending = list_pending(study, mapper, request.round_name)
        return len(pending), _read_labels(study, list(stated), pending)

    parameters = {"edition": _choose_edition(request, list(stated)), "stated": stated}
    return run_local(request, draft_local(study, Mapper.Kind.RULES, parameters), find_pending)


def _choose_edition(request: MapperRequest, keys: list[str]) -> int:
    """The second edition also read a model's reasoning. Its mapper goes on, unless that gave it a wrong label."""
    study = request.study
    newest = Mapper.objects.filter(rater__study=study, rater__name=request.name).order_by("rater__version").last()
    if not newest or newest.parameters.get("edition") != 2:
        return EDITION
    rated = newest.rater.ratings.order_by("id").values_list("response", "response__text", "values").iterator(2000)
    stored = {pk: values for pk, text, values in rated if split_reasoning(text).reasoning}
    results = _read_labels(study, keys, list(stored))
    return 2 if all(result.values == stored[result.call.response_id] for result in results) else EDITION


def _read_labels(study: Study, keys: list[str], pending: Sequence[int]) -> Iterator[MapperResult]:
    codebook, stated = study.codebook, set(keys)
    alike: dict[tuple[object, ...], StatedReader] = {}

    @cache
    def find_reader(key: str) -> StatedReader:
        """A rubric's criteria are many, and mostly read alike."""
        field = codebook.field(key)
        if (likeness := (type(field), field.stated, field.labels, field.domain)) not in alike:
            alike[likeness] = StatedReader(field)
        return alike[likeness]

    for texts in read_texts(study, pending):
        applying = find_fields(codebook, list(texts))
        for pk, text in texts.items():
            values, reasons, answer = {}, [], split_reasoning(text).answer
            for field in (codebook.field(key) for key in applying.get(pk, keys) if key in stated):
                reader = find_reader(field.key)
                statement = reader.find_statement(answer)
                values[field.key] = reader.match(statement or "")
                reasons.append(
                    f"No line starts with “{field.stated}”, or those like it disagree."
                    if statement is None
                    else f"After “{field.stated}” it says “{statement[:200]}”."
                )
            yield make_checked_result(codebook, pk, values, " ".join(reasons) or "No stated field applies.")


def _flatten(text: str) -> str:
    """Without case or emphasis, and with one kind of long dash."""
    text = re.sub(r"[*`]", "", normalize("NFKC", text)).replace("_", " ")
    return " ".join(re.sub("[‒—―]", "–", re.sub("[‐−]", "-", text)).casefold().split())


def _split_words(spelling: str) -> list[str]:
    """A dash at either end stays, as in `-1` or `A-`."""
    text = _flatten(spelling)
    text = text if text.startswith(("(", "[")) else text.rstrip(")]") or text
    return re.split(rf"(?<=[^{_BETWEEN}]){_GAP}(?=[^{_BETWEEN}])", text)


def _spell(words: list[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){_GAP.join(map(re.escape, words))}(?!\w)")


def _compile_marker(marker: str) -> re.Pattern[str]:
    words = r"\s*".join(map(re.escape, marker.removesuffix(":").split()))
    return re.compile(words + (r"\s*(?::|–|-(?!\w)|$)" if marker.endswith(":") else r"(?!\w)" * marker[-1:].isalnum()))


def _find_statements(marker: re.Pattern[str], lines: list[str]) -> list[str]:
    """What follows each marker, on its line or else the next."""
    return [
        line[found.end() :].strip() or following
        for line, following in pairwise([*lines, ""])
        if (found := marker.match(line))
    ]


class StatedReader:
    def __init__(self, field: Field) -> None:
        marker = _flatten(field.stated) or field.stated.strip()
        self._field, self._marker = field, _compile_marker(marker)
        bare = _HEADING.sub("", marker)
        self._bare_marker = _compile_marker(bare) if re.search(r"\w", bare) else None
        spellings = [
            (_split_words(spelling), label.code)
            for label in field.labels
            for spelling in (label.code, label.name, *label.aliases)
            if _flatten(spelling)
        ]
        self._spellings = [(_spell(words), code) for words, code in spellings]
        # Labels that begin alike can be offered by their endings: "Indeterminate (lack of data, medical ambiguity)".
        alike: defaultdict[str, set[str]] = defaultdict(set)
        for words, code in spellings:
            alike[words[0]].add(code)
        self._endings = [
            (_spell(words[1:]), code) for words, code in spellings if words[1:] and len(alike[words[0]]) > 1
        ]

    def find_statement(self, text: str) -> str | None:
        """What follows the first marker. Failing that, markers under another heading or none, if they all agree."""
        lines = list(filter(None, map(_flatten, text.splitlines())))
        if statements := _find_statements(self._marker, lines):
            return statements[0]
        if self._bare_marker:
            statements = _find_statements(self._bare_marker, [_HEADING.sub("", line) for line in lines])
        return statements[0] if len(set(map(self.match, statements))) == 1 else None

    def match(self, statement: str) -> str:
        if code := self._field.match(statement):
            return code
        lead = _LEAD.match(statement)
        for start in dict.fromkeys((0, lead.end() if lead else 0)):
            if hits := [(m.end(), code) for pattern, code in self._spellings if (m := pattern.match(statement, start))]:
                end, code = max(hits)
                rest, tied = statement[end:], {other for stop, other in hits if stop == end} != {code}
                # Beside NO and NO_CHANGE, "No, change the dose" could be either.
                rivalled = any(other != code and _ENDED.match(statement, stop) for stop, other in hits)
                is_clear = not tied and (_ENDED if rivalled else _EXPLAINED).match(rest)
                return code if is_clear and not self._names_another(rest, code) else NO_ANSWER
        return NO_ANSWER

    def _names_another(self, rest: str, code: str) -> bool:
        """Another label counts where it stands alone. In "the note shows no allergy" it is only a word."""
        return bool(_ALTERNATIVE.match(rest)) or any(
            _OFFERED.search(rest[max(found.start() - 12, 0) : found.start()]) and _ALONE.match(rest, found.end())
            for pattern, other in self._spellings + self._endings
            if other != code
            for found in pattern.finditer(rest)
        )
