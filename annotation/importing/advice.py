"""Which column to name for a role. Advice is tried on the file's first rows before it is given."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from annotation.chat import ASSISTANT, USER, Said, find_reply
from annotation.errors import Refusal
from annotation.importing.options import ROLE_TITLES
from annotation.matching import fold_name
from annotation.messages import Option
from annotation.tables import Cell, TableFile
from annotation.tables.nested import list_paths
from annotation.tables.reading import ROW_NUMBER

SAMPLE_ROWS = 100
_PATHS_A_CELL = 300
_LONGEST_KEY = 200


def _ending(*words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_)(?:{'|'.join(words)})$")


ID = _ending("id", "idx", "index", "key", "uid", "uuid", "qid", "hash", "number", "no", "unnamed:_0")
ITEM_ID = _ending(
    r"(?:custom|doc|test|question|sample|prompt|task|example|instance|hit)_?(?:id|idx|index)", "input_hash"
)
RATER = _ending(r"(?:rater|coder|annotator|mapper|worker|reviewer|labell?er|grader)(?:_?id|_?name|_initials)?")
_PERSON = _ending(
    r"(?:clinician|physician|doctor|nurse|expert|judge|user|participant|session|e_?mail)(?:_?id|_?name|_address)?",
    "name",
    "initials",
)
_WANTED = _ending("model", "provider_id", "provider_label", "error", "error_message")
_TEXTS = {
    "response": (
        _ending(r"(?:answer|reply|output|response|resp|generation|generated|prediction|completion)s?(?:_?text)?"),
        _ending("content", "text"),
    ),
    "prompt": (
        _ending(r"(?:prompt|question|query|input|instruction|conversation|messages|user_message)s?(?:_?text)?", "q"),
        _ending("content", "text", "raw"),
    ),
}
# Raters must not be shown these, and they are no system's answer.
_NOT_TEXT = re.compile(r"system|developer|reasoning|thinking|error|rationale|gold|reference|target|grading|ideal")
_NOT_RESPONSE = re.compile(rf"{_NOT_TEXT.pattern}|^(?:doc|vars|metadata)$")


@dataclass(frozen=True)
class Candidate:
    """A column, or a path into one, with its text in each of the rows."""

    column: str
    index: int
    path: tuple[str, ...]
    texts: tuple[str, ...]
    last_speaker: str = ""
    """Where it holds chat messages."""

    @property
    def name(self) -> str:
        return ".".join([self.column, *self.path])

    @property
    def words(self) -> list[str]:
        return [fold_name(step) for step in (self.column, *self.path) if not step.lstrip("-").isdecimal()] or [""]

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.texts))

    @property
    def is_key(self) -> bool:
        return all(0 < len(text) <= _LONGEST_KEY and "\n" not in text for text in self.texts)

    @property
    def is_unique(self) -> bool:
        return len(set(self.texts)) == len(self.texts)

    @property
    def is_constant(self) -> bool:
        return len(set(self.texts)) == 1 < len(self.texts)

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.words[-1]) or pattern.search("_".join(self.words)))

    def offer(self, role: str) -> Option:
        path = f", with the path {'.'.join(self.path)}" if self.path else ""
        flag = shlex.quote(f"{role}={self.name}")
        return Option(f"give --column {flag}", f"set {self.column} to “{ROLE_TITLES[role]}”{path}")


def read_first_rows(table: TableFile, count: int) -> list[list[Cell]]:
    """Up to any that is refused, which is for the importer to report."""
    rows = []
    with suppress(Refusal):
        for _, cells in islice(table.rows(), count):
            rows.append(cells)
    return rows


class Advisor:
    """Each search leaves out the columns in `used`, by position."""

    def __init__(self, table: TableFile, is_label: Callable[[str], bool]) -> None:
        self._table, self._is_label = table, is_label

    @cached_property
    def rows(self) -> list[list[Cell]]:
        """Whoever reads the file anyway may set these."""
        return read_first_rows(self._table, SAMPLE_ROWS)

    @cached_property
    def candidates(self) -> list[Candidate]:
        return self.list_candidates(self.rows)

    def list_candidates(self, rows: Sequence[list[Cell]]) -> list[Candidate]:
        found = []
        for index, column in enumerate(self._table.columns):
            leaves = [dict(islice(_list_leaves(cells[index]), _PATHS_A_CELL)) for cells in rows]
            seen = set()
            for path in islice(dict.fromkeys(path for own in leaves for path in own), _PATHS_A_CELL):
                speakers, texts, _ = zip(*(own.get(path, Said("", "")) for own in leaves), strict=True)
                if "-1" not in path or texts not in seen:  # a list's last entry may be its first
                    found.append(Candidate(column, index, path, texts, next(filter(None, speakers), "")))
                seen.add(texts)
        return found

    def holds_labels(self, candidate: Candidate) -> bool:
        texts = candidate.filled
        return 2 * sum(len(text) <= _LONGEST_KEY and self._is_label(text) for text in texts) > len(texts)

    def find_labels(self, used: Collection[int]) -> list[Candidate]:
        used = {*used, *(index for index, name in enumerate(self._table.columns) if name in self._table.counters)}
        found = [each for each in self._list_free(used) if self.holds_labels(each)]
        # A tool's list of the options that it offered is the same in every row.
        return [each for each in found if not (each.path and each.is_constant and "options" in each.words)]

    def find_key(self, used: Collection[int], prompts: Sequence[object] = ()) -> Candidate | None:
        """One that is named as ids are, or else tells the rows apart. No value of it may have two `prompts`."""

        def fits(each: Candidate) -> bool:
            if not each.is_key or each.is_named(RATER) or (each.is_named(_PERSON) and each.is_named(ID)):
                return False
            if prompts and len(set(zip(each.texts, map(repr, prompts), strict=True))) > len(set(each.texts)):
                return False
            is_plain = each.is_unique and len(each.texts) > 1 and not any(" " in text for text in each.texts)
            is_word = self.holds_labels(each) or any(each.is_named(names) for names, _ in _TEXTS.values())
            return (
                each.is_named(ID)
                or each.is_named(ITEM_ID)
                or each.column in self._table.counters
                or (is_plain and not is_word)
            )

        def rank(each: Candidate) -> tuple[bool, ...]:
            counts = each.column in self._table.counters
            return (
                each.is_named(ITEM_ID),
                not each.is_constant,
                not counts,
                each.column != ROW_NUMBER,
                each.is_named(ID),
            )

        return max(filter(fits, self._list_free(used)), key=rank, default=None)

    def find_rater(self, used: Collection[int]) -> Candidate | None:
        fitting = [each for each in self._list_free(used) if each.is_key and not self.holds_labels(each)]
        return next((each for names in (RATER, _PERSON) for each in fitting if each.is_named(names)), None)

    def find_text(self, role: str, used: Collection[int]) -> Candidate | None:
        """For the response or the prompt: words, under a name that says so."""
        names, ends = _TEXTS[role]
        [other] = (_TEXTS[name][0] for name in _TEXTS if name != role)
        barred = _NOT_RESPONSE if role == "response" else _NOT_TEXT

        def fits(each: Candidate) -> bool:
            if any(map(barred.search, each.words)) or not any(map(_has_words, each.filled)):
                return False
            if each.last_speaker:
                return each.last_speaker == (ASSISTANT if role == "response" else USER)
            if len(each.filled) > 2 and len(set(each.filled)) == 1:
                return False
            is_inside = any(map(names.search, each.words)) or not any(map(other.search, each.words))
            return each.is_named(names) or (each.is_named(ends) and is_inside)

        def rank(each: Candidate) -> tuple[object, ...]:
            is_named = bool(each.last_speaker) or any(map(names.search, each.words))
            return is_named, not self.holds_labels(each), len(each.filled), sum(map(len, each.filled))

        return max(filter(fits, self._list_free(used)), key=rank, default=None)

    def find_inside(self, role: str, index: int) -> Candidate | None:
        """The path to take, in a column of nested values that was given a role."""
        others, inside = self._look_inside(index)
        role = role.removesuffix("_a").removesuffix("_b")
        if role in _TEXTS:
            prose = (each for each in inside if " " in "".join(each.texts) and not _NOT_TEXT.search(each.name))
            return self.find_text(role, others) or max(prose, key=lambda c: sum(map(len, c.texts)), default=None)
        named = _ending(role, "id", "name", "model", "label")
        return max((each for each in inside if each.is_key), key=lambda each: each.is_named(named), default=None)

    def list_likely(self, index: int) -> list[Candidate]:
        """The paths into a column that some role is likely to want."""
        others, inside = self._look_inside(index)
        texts = [self.find_text(role, others) for role in _TEXTS]
        filled = (each for each in inside if each.filled)
        return [each for each in filled if each in texts or self.holds_labels(each) or each.is_named(_WANTED)]

    def _look_inside(self, index: int) -> tuple[set[int], list[Candidate]]:
        """The other columns, and the paths into this one."""
        others = set(range(len(self._table.columns))) - {index}
        return others, [each for each in self._list_free(others) if each.path]

    def _list_free(self, used: Collection[int]) -> list[Candidate]:
        return [each for each in self.candidates if each.index not in used]


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, text))


def _list_leaves(cell: Cell) -> Iterable[tuple[tuple[str, ...], Said]]:
    """Messages and their parts are one leaf: a path into them could lead to the system's, or to reasoning."""
    chats: list[tuple[str, ...]] = []
    speakers: dict[tuple[str, ...], str] = {}
    for path, value in list_paths(cell):
        if any(path[: len(chat)] == chat for chat in chats):
            continue
        messages = None
        with suppress(Refusal):
            messages = find_reply(value)
        if messages and isinstance(value, dict) and isinstance(value.get("content"), str):
            speakers[*path, "content"] = messages[-1].speaker
        elif messages and not (isinstance(value, dict) and isinstance(value.get("messages"), list)):
            chats.append(path)
            yield path, Said(messages[-1].speaker, "\n".join(said.text for said in messages))
        elif isinstance(value, str):
            yield path, Said(speakers.get(path, ""), value.strip())
