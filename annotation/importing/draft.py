"""The rows of an import, merged by key. Long text waits in the spool, so that the draft fits in memory.

The `merge_` functions say how a later value joins an earlier one: between rows, and between a row and the study.
"""

import json
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from annotation.chat import USER, WITHHELD, clean_turns
from annotation.codebook.pairs import AS_GIVEN, SWAPPED, name_pair, turn
from annotation.importing.findings import Findings
from annotation.importing.prompts import spells_turns
from annotation.matching import fold_name, fold_value
from annotation.messages import Message, Option
from annotation.tables import Cell
from annotation.tables.nested import parse_nested

DEFAULT_SYSTEM = "default"
DECISION = "decision"
UNSTATED = "(text left out)"
"""A criterion's text, in an export without texts."""
NAME_THE_RESPONSE = Message(
    " If these are different responses, tell them apart by system, condition or repeat",
    Option(
        ", as in --set system=NAME or --column repeat=COL.", ": give a column that role, or use “Same for every row”."
    ),
)
_NAME_THE_SIDE = Message(
    " If these are different responses, tell them apart by item, condition or repeat",
    Option(", as in --column repeat=COL.", ": give a column that role."),
)
_NAME_THE_ITEM = Message(
    " Correct one, or if the items differ ",
    Option("use --column item=COL+COL.", "tick every column that is part of the item’s id."),
)
_LONGEST_KEY = 2600  # bytes: PostgreSQL indexes little more, and a study must fit either database
_LENGTH_BITS = 32

encode_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class Spool:
    """Keeps long text on disk until it is stored. A reference is its offset and length in one integer; 0 is empty."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._end = self._position = 0  # text is mostly read in the order written, and a seek is slow

    def put(self, text: str) -> int:
        if not text:
            return 0
        if (start := self._end) != self._position:
            self._file.seek(start)
        self._end = self._position = start + self._file.write(text.encode())
        return start << _LENGTH_BITS | self._end - start

    def get(self, reference: int) -> str:
        if not reference:
            return ""
        start, length = divmod(reference, 1 << _LENGTH_BITS)
        if start != self._position:
            self._file.seek(start)
        self._position = start + length
        return self._file.read(length).decode()


class Arm(NamedTuple):
    """What tells an item's responses apart. None is a part that the file does not give."""

    system: str | None
    condition: str | None
    repeat: str | None

    def complete(self) -> "Arm":
        return Arm(self.system or DEFAULT_SYSTEM, self.condition or "", self.repeat or "")


@dataclass(slots=True, eq=False)
class DraftItem:
    key: str
    place: int
    pk: int = 0
    case: str = ""
    split: str = ""
    gold: str = ""
    """JSON, as are the spooled turns, rubric and attributes."""
    turns: int = 0
    rubric: int = 0
    marks: tuple[int, ...] = ()
    """One for each criterion of its rubric, once the study has been compared."""
    attributes: int = 0
    row_hash: int = 0
    responses: list["DraftResponse"] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class DraftResponse:
    item: DraftItem
    arm: Arm
    place: int | None
    """None for a stored response that no row names."""
    pk: int = 0
    text: int = 0
    attributes: int = 0
    failure: str = ""
    joined: "DraftResponse | None" = None
    """The response that this one turned out to be."""

    @property
    def title(self) -> str:
        parts = ", ".join(filter(None, self.arm))
        return f"{self.item.key[:80]!r} ({parts})" if parts else repr(self.item.key[:80])


@dataclass(slots=True, eq=False)
class DraftPair(DraftResponse):
    """Its `failure` only says that a row called one of the sides failed."""

    sides: tuple[DraftResponse, ...] = ()
    gold: str = ""
    turned: bool = False
    """The row at its place has the sides the other way round from how they are stored."""


Codes = tuple[tuple[str, str | None], ...]


class DraftAnswer(NamedTuple):
    """What one row says for one rater. A code of None is a mapper's failure."""

    values: Codes
    failure: str = ""
    note: str = ""
    round: str = ""
    marks: tuple[int, ...] = ()
    """Where its grades were a list: one for each criterion that the list was about."""
    order: str = ""
    """The order in which a pair's sides were shown, if that is known."""
    orders: tuple[tuple[str, Codes], ...] = ()
    """What to store as `Rating.orders`, once every row about the pair is gathered."""

    def turn(self) -> "DraftAnswer":
        """With the sides named the other way round."""
        order = {AS_GIVEN: SWAPPED, SWAPPED: AS_GIVEN}.get(self.order, "")
        return self._replace(values=tuple((key, turn(code)) for key, code in self.values), order=order)


class RoundDemand(NamedTuple):
    """What a response's most demanding round asked, in the study that it was exported from."""

    coders: int
    rule: str
    round: str


class DraftRater:
    """A rater's answers, in the order read. Decisions are gathered under a rater of the kind DECISION."""

    def __init__(self, name: str, version: int, kind: str, pk: int = 0) -> None:
        self.name, self.version, self.kind, self.pk = name, version, kind, pk
        self.responses: list[DraftResponse] = []
        self.answers: list[DraftAnswer] = []
        self.places = array("q")

    def add(self, response: DraftResponse, answer: DraftAnswer, place: int) -> None:
        self.responses.append(response)
        self.answers.append(answer)
        self.places.append(place)

    @property
    def role(self) -> str:
        return "final" if self.kind == DECISION else f"{self.kind} {self.name}"


class ImportDraft:
    def __init__(self, spool: Spool, findings: Findings) -> None:
        self.spool, self.findings = spool, findings
        self.items: dict[str, DraftItem] = {}
        self.arms: dict[Arm, dict[DraftItem, DraftResponse]] = defaultdict(dict)
        self.unplaced: list[DraftResponse] = []
        """In the order read, until `join_responses` has filed each under its item."""
        self.pairs: dict[tuple[DraftResponse, ...], DraftPair] = {}
        """By their sides: as rows name them, and after `join_pairs` as they are stored."""
        self.demands: dict[DraftResponse, RoundDemand] = {}

    def find_item(self, key: str, place: int) -> DraftItem:
        if (item := self.items.get(key)) is None:
            item = self.items[key] = DraftItem(key, place)
            self._check_length(key, "the item's id", place, "item")
        return item

    def find_response(self, item: DraftItem, arm: Arm, place: int) -> DraftResponse:
        if not (known := self.arms[arm]):
            self._check_length("".join(filter(None, arm)), "the system with its condition and repeat", place, "system")
        if (response := known.get(item)) is None:
            response = known[item] = DraftResponse(item, arm, place)
            self.unplaced.append(response)
        return response

    def find_pair(self, a: DraftResponse, b: DraftResponse, place: int) -> DraftPair:
        if (pair := self.pairs.get(sides := (a, b))) is None:
            arm = Arm(sys.intern(name_pair(a.arm.system or "", b.arm.system or "")), *a.arm[1:])
            self._check_length("".join(filter(None, arm)), "the name of this pair of systems", place, "system_b")
            pair = self.pairs[sides] = DraftPair(a.item, arm, place, sides=sides)
        return pair

    def _check_length(self, key: str, what: str, place: int, role: str) -> None:
        if len(key.encode(errors="replace")) > _LONGEST_KEY:
            message = f"{what} is over {_LONGEST_KEY:,} bytes long. Shorten it, or choose another column."
            self.findings.add_problem(message, place, role)

    def responses(self) -> Iterator[DraftResponse]:
        """Those that the files name, once they are joined."""
        return (r for item in self.items.values() for r in item.responses if r.place is not None)

    @property
    def tell_apart(self) -> Message:
        return _NAME_THE_SIDE if self.pairs else NAME_THE_RESPONSE

    def name_response(self, response: DraftResponse) -> str:
        if not self.findings.discreet:
            return response.title
        if isinstance(response, DraftPair) and response.place is not None:
            return f"the pair at {self.findings.where(response.place)}"
        return f"the item at {self.findings.where(response.item.place if response.place is None else response.place)}"

    def fill_item(self, item: DraftItem, role: str, value: str, place: int) -> None:
        if not (earlier := getattr(item, role)):
            setattr(item, role, value)
        elif earlier != value:
            self._refuse_second(item, f"{role} {value[:80]} here and {earlier[:80]}", place, role)

    def fill_gold(self, pair: DraftPair, gold: str, place: int) -> None:
        if pair.gold and pair.gold != gold and set(json.loads(pair.gold)) != set(json.loads(gold)):
            cause = (
                f"this pair has another gold in an earlier row (it starts at {self.findings.where(pair.place or 0)})."
            )
            self.findings.add_problem(f"{cause} In each row, A means that row's side A. Correct one.", place, "gold")
        pair.gold = pair.gold or gold

    def fill_turns(self, item: DraftItem, turns: str, place: int) -> None:
        earlier = self.spool.get(item.turns)
        try:
            if (merged := merge_turns(earlier, turns) if earlier else turns) != earlier:
                item.turns = self.spool.put(merged)
        except Clash:
            self._refuse_second(item, "one prompt here and another", place, "prompt")

    def fill_rubric(self, item: DraftItem, rubric: str, place: int) -> None:
        earlier = self.spool.get(item.rubric)
        try:
            if (merged := merge_rubric(earlier, rubric)) != earlier:
                item.rubric = self.spool.put(merged)
        except Clash:
            self._refuse_second(item, "one rubric here and another", place, "rubric")

    def fill_inherited(self, item: DraftItem, name: str, value: Cell, place: int, role: str) -> None:
        earlier = self.spool.get(item.attributes)
        merged, differing = merge_attributes(earlier, encode_json({name: value}))
        if differing:
            self._refuse_second(item, f"one {name} here and another", place, role)
        elif merged != earlier:
            item.attributes = self.spool.put(merged)

    def _refuse_second(self, item: DraftItem, values: str, place: int, role: str) -> None:
        start = self.findings.where(item.place)
        cause = f"{self.findings.name_item(item.key)} has {values} in an earlier row (it starts at {start})."
        self.findings.add_repeat(item.key, cause, _NAME_THE_ITEM, place, role)

    def fill_answer(self, response: DraftResponse, text: str, failure: str, place: int, role: str = "response") -> None:
        if response.text or response.failure:
            earlier = self.spool.get(response.text)
            try:
                text, failure = merge_answer((earlier, response.failure), (text, failure))
            except Clash:
                first = self.findings.where(response.place or place)
                title = self.name_response(response)
                message = f"this is a second text for the response to {title}, after {first}."
                self.findings.add_repeat(response.item.key, message, self.tell_apart, place, role)
                return
            if text == earlier:
                response.failure = failure
                return
        response.text, response.failure = self.spool.put(text), failure

    def fill_attributes(self, row: DraftItem | DraftResponse, attributes: str) -> None:
        earlier = self.spool.get(row.attributes) if row.attributes else ""
        merged = self.merge_attributes(earlier, attributes) if earlier else attributes
        if merged != earlier:
            row.attributes = self.spool.put(merged)

    def merge_attributes(self, old: str, new: str) -> str:
        merged, differing = merge_attributes(old, new)
        for name in differing:
            self.findings.add_notice("Attributes that already had another value, which was kept", repr(name))
        return merged


def _is_same(one: Cell, other: Cell) -> bool:
    if isinstance(one, str) and isinstance(other, str) and same_text(fold_value(one), fold_value(other)):
        return True
    return one == other or parse_nested(one) == parse_nested(other)


class Clash(Exception):
    """The two values cannot both be right."""


def same_text(one: str, other: str) -> bool:
    """Saving a file again may change its line endings and outer spaces."""
    return one == other or one.strip().splitlines() == other.strip().splitlines()


def merge_plain(old: str, new: str) -> str:
    if old and new and old != new:
        raise Clash
    return old or new


def merge_turns(old: str, new: str) -> str:
    """Both are JSON. Turns win over one text that spells them."""
    earlier, later = json.loads(old or "[]"), json.loads(new or "[]")
    if not later or earlier == later:
        return old
    # Release 1 stored spelled messages as one text. They are now read, or marked as verbatim.
    shown = clean_turns(later)
    if not earlier or earlier == shown or clean_turns(earlier) in (shown, [{"role": USER, "text": WITHHELD}]):
        return new
    if spells_turns(later, earlier):
        return old
    if spells_turns(earlier, later):
        return new
    pairs = zip(earlier, later, strict=False)
    if len(earlier) == len(later) and all(a["role"] == b["role"] and same_text(a["text"], b["text"]) for a, b in pairs):
        return old
    raise Clash


def list_words(criterion: str) -> tuple[str, ...]:
    """What stays of its text, however its file was saved."""
    return tuple(fold_value(criterion).split())


def merge_rubric(old: str, new: str) -> str:
    """Both are JSON. Grades go by position, so the order counts. Tags and texts that were left out are filled in."""
    if old in ("", "[]") or not new or old == new:
        return new or old
    earlier, later = json.loads(old), json.loads(new)
    if len(earlier) != len(later):
        raise Clash
    merged = []
    for one, other in zip(earlier, later, strict=True):
        texts = [each["criterion"] for each in (one, other) if each["criterion"] != UNSTATED] or [UNSTATED]
        tags = [each["tags"] for each in (one, other) if each["tags"]] or [[]]
        if one["points"] != other["points"] or len(set(map(list_words, texts))) > 1 or {*tags[0]} != {*tags[-1]}:
            raise Clash
        merged.append(one | {"criterion": texts[0], "tags": tags[0]})
    return old if merged == earlier else encode_json(merged)


def merge_answer(old: tuple[str, str], new: tuple[str, str]) -> tuple[str, str]:
    """Each is a text and a failure. An answer replaces a failed generation, and never the reverse."""
    (old_text, old_failure), (new_text, new_failure) = old, new
    # A failure that quotes the earlier text shows that it was never an answer.
    if same_text(old_text, new_text) or (not new_text and f"“{old_text.strip()}”" in new_failure):
        return old_text, old_failure or new_failure
    if new_text and not new_failure:
        if old_text and not old_failure:
            raise Clash
        return new
    return old if old_text or not (new_text or new_failure) else (new_text, old_failure or new_failure)


def merge_attributes(old: str, new: str) -> tuple[str, list[str]]:
    """Both are JSON. Gives the union, and the names whose later value was left out."""
    if not new or old == new:
        return old, []
    earlier: dict[str, Any] = json.loads(old or "{}")
    later: dict[str, Any] = json.loads(new)
    spelled = {fold_name(name): name for name in earlier}
    later = {name if name in earlier else spelled.get(fold_name(name), name): value for name, value in later.items()}
    differing = [name for name, value in later.items() if not _is_same(earlier.get(name, value), value)]
    return (old if later.keys() <= earlier.keys() else encode_json(later | earlier)), differing
