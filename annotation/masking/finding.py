"""Finds the spans to mask. A name counts only where the words around it make it the writer's own."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import compress

from annotation.system_names import AMBIGUOUS, WELL_KNOWN

MASK = "[masked]"
Span = tuple[int, int]

# "I am an AI" gives nothing away, even where a system is named so.
_NOT_NAMES = {"default", "a", "an", "the", "i", "ai", "llm", "assistant", "model", "human"}
_DISTINCTIVE = {name.casefold() for name in WELL_KNOWN if name not in AMBIGUOUS}
_AMBIGUOUS = {name.casefold() for name in AMBIGUOUS}
_CONTEXT = 200  # characters that are read on each side of a name
# Past this many in one text, names are masked unread, so that the wait is short and nothing leaks.
_MOST_CONTEXTS = 5000
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_GAP = r"[\s\-_‑–:./]"
_VARIANT = (
    r"v?\d+(?:\.\d+)*(?:[a-z]|x\d+b)?|[rko]\d"
    r"|opus|sonnet|haiku|flash|pro|ultra|mini|nano|turbo|lite|instruct|chat"
    r"|thinking|preview|plus|max|large(?! language)|medium|small"
    r"|ai(?! (?:assistant|model|language))|cloud|deepmind|research|labs"
)
_NOUN = r"(?:ai|a\.i\.|llm|assistant|chatbot|model|artificial intelligence)"
_FILLER = r"an?|the|your|just|only|actually|not|large|language|helpful|virtual|medical|health|version of"
_KIND = rf"(?:(?:{_FILLER}|{_NOUN})[ ,]+)*"
_I_AM = r"\b(?:i am|i'm|im|i was|i've been|i have been)"
_MADE = r"(?:made|created|developed|trained|built|designed|powered|provided|generated|written|tuned|released)"

# Each is tried against the words of the sentence before a name.
_INTRODUCES = re.compile(
    rf"(?:{_I_AM} (?:called |named |known as )?|\bmy name(?: is|'s) |\bcall me "
    rf"|\byou(?: are|'re) (?:talking|chatting|speaking) (?:to|with) ){_KIND}$"
)
_PRESENTS = re.compile(r"(?:^|[,:] )this is $")
_OPENS_WITH_AS = re.compile(rf"(?:^|[,;:—–] ?|\b(?:but|and|so|though|because|that|speaking) )(?:as|being) {_KIND}$")
_CREDITS = re.compile(
    rf"(?:{_I_AM}|\b{_NOUN}|\bthis (?:response|answer|reply|message))\b(?:[ ,]+[\w'-]+){{0,5}}?[ ,]+"
    rf"(?:{_MADE} (?:by|at)|based on|built (?:on|with)|running on) (?:the |(?:\w+ ){{1,3}}at )?$"
    rf"|^{_MADE} by $"
    rf"|(?:{_I_AM}|\bas) {_KIND}(?:[\w-]+,? ){{0,3}}{_NOUN},? (?:(?:by|from|of|called|named) |\()?$"
    r"|\bmy (?:creators?|makers?|developers?)(?:,| at| is| are)? \(?$"
)
# And these against the words after it.
_ENDS_NAME = re.compile(rf"\s*(?:$|[^\w\s'])| (?:and|from|by|an?|the|your|here|so|but|not|i|{_MADE})\b")
_IS_A_MODEL = re.compile(rf"(?:'s|,)? \(?(?:[\w-]+ ){{0,4}}{_NOUN}\b")
_SPEAKS = re.compile(rf",? (?:i|my)\b|(?: ?\(|, (?:{_MADE}|an?|the) ).{{0,100}}\b(?:i|my)\b")
_STEPS_FORWARD = re.compile(rf" here\s*(?:$|[,—–-])| {_MADE} me\b")
_CARRIES_ON = re.compile(
    rf"(?:'s)?[ ,(—–-]*{_KIND}(?:(?:and )?(?:{_MADE} )?(?:by|from|of|at) "
    r"|(?:also )?(?:known as|called) |or |built (?:on|with) |based on )?"
)
_SIGNS = re.compile(r"(?:^|\n)\s*(?:[—–]|--|(?:best|regards|best regards|sincerely|take care),)\s*[*_]*$", re.I)
_IDENTIFIER = re.compile(r"(?:[-_.][^\W_]+)*")
_SENTENCE_END = re.compile(r"(?<!\bA\.I)[.!?](?:\s|$)|\n")


def spell_system(system: str) -> list[str]:
    """`org/model:8b` may call itself by any of its parts."""
    model = system.rpartition("/")[2]
    return [name for name in (system, model, model.partition(":")[0]) if name.casefold() not in _NOT_NAMES]


def find_spans(text: str, names: Iterable[str], terms: Iterable[str]) -> list[Span]:
    lowered = text.casefold()
    spans = [match.span() for match in _search(text, lowered, terms, versions=False)]
    named = [match for match in _search(text, lowered, names, versions=True) if not _is_a_word(match)]
    own = list(_judge_names(text, named))
    # Once given away, a name that can mean nothing else is hidden wherever it stands.
    given = {match[1].casefold() for match in compress(named, own) if len(match[0]) > 3} - _AMBIGUOUS
    spans += [match.span() for match, is_own in zip(named, own, strict=True) if is_own or match[1].casefold() in given]
    return _merge(spans)


class NameFilter:
    """Tells quickly which of many texts may hold one of the names. Each distinct word is tested once."""

    def __init__(self, names: Iterable[str]) -> None:
        heads = {tuple(map(re.escape, parts[:2])) for name in names if (parts := _split(name))}
        # A name's first part ends its word, or runs on into a number or into its second part.
        choices = [rf"{head[0]}(?![^\W\d_])" for head in heads] + ["".join(head) for head in heads if head[1:]]
        self._search = re.compile(f"{_START}(?:{'|'.join(choices)})", re.I).search
        self._harmless: set[str] = set()

    def passes(self, text: str) -> bool:
        if self._harmless.issuperset(words := text.split()):
            return False
        if len(self._harmless) > 100_000:
            self._harmless.clear()
        new = set(words) - self._harmless
        self._harmless.update(word for word in new if not self._search(word))
        return not self._harmless.issuperset(new)


def mask_text(text: str, names: Iterable[str], terms: Iterable[str]) -> str:
    return _replace(text, find_spans(text, names, terms))


def mask_everywhere(text: str, names: Iterable[str]) -> str:
    """Each name goes with the rest of its identifier, as in `claude-opus-4-6`."""
    spans: list[Span] = []
    for match in _search(text, text.casefold(), names, versions=False):
        if not spans or match.end() > spans[-1][1]:  # else it lies in the last name's identifier
            spans.append((match.start(), _IDENTIFIER.match(text, match.end()).end()))  # type: ignore[union-attr]
    return _replace(text, _merge(spans))


def _replace(text: str, spans: list[Span]) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _search(text: str, lowered: str, names: Iterable[str], *, versions: bool) -> Iterator[re.Match[str]]:
    # Most texts hold no name at all, and a plain search finds that out many times faster.
    present = frozenset(name for name in names if (first := _first_word(name)) and first in lowered)
    return _compile(present, versions).finditer(text) if present else iter(())


@lru_cache(maxsize=4096)
def _first_word(name: str) -> str:
    return next(iter(_split(name)), "").casefold()


def _split(name: str) -> list[str]:
    return [part for part in re.split(rf"{_GAP}+|(?<=[a-zA-Z])(?=\d)", name) if part]


@lru_cache(maxsize=512)
def _compile(names: frozenset[str], versions: bool) -> re.Pattern[str]:
    spelled = "|".join(f"{_GAP}?".join(map(re.escape, _split(name))) for name in sorted(names, key=len, reverse=True))
    # Possessive, so that a long run saves no states. Before Python 3.11.5 that is right only for an atomic group.
    tail = rf"(?>(?:[ \-_‑]|(?=\d))(?:{_VARIANT}){_END})*+((?:-(?!based|powered)[^\W_]+(?:\.\d+)?)*)"
    return re.compile(f"{_START}({spelled}){tail if versions else ''}{_END}", re.I)


def _judge_names(text: str, named: list[re.Match[str]]) -> Iterator[bool]:
    """Whether each name is the writer's own. A model stuck in a loop repeats a context, so each is read once."""
    starts = {match.start() for match in named}
    verdicts: dict[tuple[str, str, str, bool], bool] = {}
    carries_on = cache(lambda between: bool(_CARRIES_ON.fullmatch(_plain(between))))
    is_own, own_end = False, None
    for match in named:
        start, end = match.span()
        leads = end + 1 in starts or end + 3 in starts
        context = text[max(0, start - _CONTEXT) : start], match[1], text[end : end + _CONTEXT], leads
        if (verdict := verdicts.get(context)) is None:
            verdict = len(verdicts) >= _MOST_CONTEXTS or verdicts.setdefault(context, _is_own_name(*context))
        # Only the very next name may carry on from afar, or the same words would be read again for every name.
        follows = own_end is not None and (is_own or start - own_end <= _CONTEXT)
        if is_own := verdict or (follows and carries_on(text[own_end:start])):
            own_end = end
        yield is_own


def _is_own_name(earlier: str, name: str, later: str, leads: bool) -> bool:
    """`leads` says that another name follows at once, as a model's may follow its vendor's."""
    sentence = _SENTENCE_END.split(earlier)[-1]
    before, after = _plain(sentence).lstrip("#>-( "), _plain(_SENTENCE_END.split(later)[0])
    certain = name.casefold() in _DISTINCTIVE
    if not certain and re.search(r'["“][^"”]*\w[^"”]*$', sentence) and sentence.count('"') % 2 + sentence.count("“"):
        return False  # words for the patient to say
    named = certain or bool(_IS_A_MODEL.match(after)) or leads
    ends = named or bool(_ENDS_NAME.match(after))
    return bool(
        (_INTRODUCES.search(before) and ends)
        or (_PRESENTS.search(before) and named)
        or (
            _OPENS_WITH_AS.search(before)
            and (_SPEAKS.match(after) or _IS_A_MODEL.match(after) or (named and _speaks(after)))
        )
        or (_CREDITS.search(before) and (ends or (before.endswith(("by ", "at ")) and len(name) > 2)))
        or (_STEPS_FORWARD.match(after) and before.strip(" ,!") in ("", "hi", "hello"))
        or (not later.strip("*_. \n") and _SIGNS.search(earlier))
    )


def _speaks(words: str) -> bool:
    return not words or bool(re.search(r"\b(?:i|my)\b", words))


def _is_a_word(match: re.Match[str]) -> bool:
    """As in `meta-analysis`, where the hyphen joins no version or size."""
    return (
        bool(match[2])
        and match[1].casefold() not in _DISTINCTIVE
        and not any(map(str.isdigit, match[0][len(match[1]) :]))
    )


def _plain(words: str) -> str:
    """Without emphasis, quotation marks or letter case."""
    return re.sub(r"\s+", " ", re.sub(r'[*_`"“”]', "", words)).replace("’", "'").casefold()


def _merge(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
