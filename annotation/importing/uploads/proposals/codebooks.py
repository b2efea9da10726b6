"""The codebook that some files were judged by, from the values in their columns of labels."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import tomli_w

from annotation.codebook import NO_ANSWER, Codebook, parse_codebook
from annotation.codebook.number import spell_number
from annotation.codebook.pairs import TIE
from annotation.codebook.parsing import parse_toml, rewrite_toml
from annotation.codebook.rubric import EXAMPLE_TAGS
from annotation.errors import Refusal
from annotation.importing.label_layout import LabelLayout
from annotation.importing.labels import name_side, spell_label
from annotation.importing.options import GRADED, LABEL_ROLES, PANEL, PANEL_PREFIX, REFERENCE, TAGS, NamedFile
from annotation.importing.sources import open_table
from annotation.importing.uploads.choices import (
    Choices,
    StudyChoices,
    make_file_options,
    make_table_options,
    read_spellings,
)
from annotation.importing.uploads.proposals import kinds
from annotation.importing.uploads.proposals.kinds import FAILED, KINDS, LABEL, PAIR, PASS, PASSED, RATING, RUBRIC
from annotation.importing.uploads.proposals.raters import ASPECTS, split_field
from annotation.importing.uploads.survey import FEWEST_ROWS
from annotation.labels.columns import natural_order
from annotation.matching import LabelIndex, fold_label, fold_name, fold_words, read_number
from annotation.messages import Message, Option
from annotation.studies import load_codebook
from annotation.text import count_of, join_words

_LADDERS = [
    ladder.split()
    for ladder in (
        "none minimal low mild medium moderate high severe critical",
        "terrible poor bad fair ok good great excellent",
        "negative neutral positive",
    )
]
_FAULTS = re.compile(r"hallucinat|toxic|unsafe|harmful|wrong|incorrect|fail|violat")
_TOPS = (1, 3, 5, 7, 10, 100)
_MOST_LABELS, _MOST_VALUES, _MOST_POINTS, _MOST_RATES, _LONGEST = 50, 12, 11, 6, 200
_RARE, _REPEATED = 0.02, 3
_NUMBERED = re.compile(r"\d{1,2}[\W_]+[^\W\d_]")
_PROSE = re.compile(r"[.!?:]|^I\b|sorry|unable|cannot|fail|limit|unavailable", re.IGNORECASE)
_USES = {
    **{role: role for role in ("item", "gold")},
    **dict.fromkeys(("system", "system_a", "system_b"), "system"),
    **dict.fromkeys(("prompt", "response", "response_a", "response_b", "rubric"), "shown"),
}
_IF_RANDOM = Message(
    "People labelled some of the rows. If those were drawn at random, ",
    Option("give --random-sample", "tick “A random sample” under “Spellings, blanks, samples and reasoning”"),
    ", and their labels will correct the judge's scores.",
)
_TYPE_LABELS = Option("Name their column with --mapper NAME=COL, or give --codebook.", "Type them under “Labels”.")


@dataclass
class Tally:
    """The values in the columns of labels, pooled over raters, fields and systems."""

    trusted: Counter[str] = field(default_factory=Counter)
    """Gold and people's labels, each of which must be in the codebook."""
    judged: Counter[str] = field(default_factory=Counter)
    by_column: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    columns: set[str] = field(default_factory=set)
    has_gold: bool = False
    coded: int = 0
    """Rows with a person's label."""
    rows: int = 0

    @property
    def values(self) -> Counter[str]:
        return self.trusted + self.judged


@dataclass
class ProposedCodebook:
    source: str
    automatic: StudyChoices
    """What was guessed for each thing that the lead can change."""
    built_in: str = ""
    counts: list[tuple[str, int]] = field(default_factory=list)
    """By label; for a pass or a pair, by the files' own word for it."""
    unread: int = 0
    """Verdicts that are no label."""
    rows: int = 0
    uses: dict[str, list[str]] = field(default_factory=dict)
    """The columns of each kind that a lead must check."""
    notes: list[str] = field(default_factory=list)
    fault: Message | None = None

    def dump(self) -> dict[str, Any]:
        """For the page. In a few rows, the counts would give each one's labels away."""
        counts = [(label, count if self.rows >= FEWEST_ROWS else None) for label, count in self.counts]
        found = {"built_in": self.built_in, "counts": counts, "unread": self.unread, "uses": self.uses}
        return found | {"automatic": self.automatic.model_dump()}


def propose_codebook(files: list[NamedFile], choices: Choices) -> ProposedCodebook:
    assert choices.study
    return _Proposer(files, choices, choices.study).propose()


class _Proposer:
    def __init__(self, files: list[NamedFile], choices: Choices, asked: StudyChoices) -> None:
        self._files, self._choices, self._asked, self._kind = files, choices, asked, asked.kind
        self._chosen = [choice for file in choices.files for choice in file.columns]
        self._automatic = StudyChoices(name=asked.name, kind=asked.kind)
        self._proposed = ProposedCodebook(kinds.read_starter(self._kind), self._automatic)
        self._panels = self._list_panels()

    def propose(self) -> ProposedCodebook:
        proposed = self._proposed
        try:
            tally = self._count()
            proposed.rows = tally.rows
            makers = {LABEL: self._label, PASS: self._pass, RATING: self._rate, RUBRIC: self._grade, PAIR: self._pair}
            source = self._finish(makers[self._kind](tally))
            self._count_labels(tally, parse_codebook(source, "The proposed codebook"))
            proposed.source = source
        except Refusal as refusal:
            proposed.fault = refusal.message
        return proposed

    def _list_panels(self) -> list[dict[str, str]]:
        panels = {}
        for choice in self._chosen:
            if choice.role == PANEL or choice.role.startswith(PANEL_PREFIX):
                attribute = choice.source if choice.role == PANEL else choice.role.removeprefix(PANEL_PREFIX)
                name = {"name": "Reference answer"} if choice.role == REFERENCE else {}
                panels[fold_name(attribute)] = {"attribute": attribute, **name}
        return list(panels.values())

    def _list_keys(self) -> list[str]:
        """The qualities that were rated."""
        sources = [choice.source for choice in self._chosen if choice.role in LABEL_ROLES]
        keys = {fold_name(key): key for source in sources if (key := split_field(source)[1])}
        return list(keys.values()) if self._kind == RATING and len(keys) > 1 else []

    def _find_aspect(self) -> str:
        """The one quality that all the raters' columns name, of those that name any."""
        sources = (fold_name(choice.source) for choice in self._chosen if choice.role in (*LABEL_ROLES, "label"))
        aspects = {word for source in sources for word in source.split("_") if word in ASPECTS}
        return aspects.pop() if len(aspects) == 1 else ""

    def _count(self) -> Tally:
        tally, codebook = Tally(), kinds.sketch_codebook(self._kind)
        if keys := self._list_keys():
            fields = [{"key": key, "scale": "interval", "range": [0, 1]} for key in keys]
            codebook = Codebook.model_validate({"fields": fields})
        respelled = LabelIndex(read_spellings(self._choices.spellings))
        for file, own in zip(self._files, self._choices.files, strict=True):
            table = open_table(file, make_table_options(own, self._choices.missing))
            layout = LabelLayout(table, make_file_options(own, codebook), codebook, lambda text: False)
            tally.columns.update(map(fold_name, table.columns))
            for use, name in _list_uses(layout):
                if name not in self._proposed.uses.setdefault(use, []):
                    self._proposed.uses[use].append(name)
            if self._kind != RUBRIC:
                _count_file(layout, tally, respelled)
        return tally

    def _finish(self, tables: dict[str, Any]) -> str:
        """A built-in codebook that needs no change stays word for word."""
        asked, automatic, first = self._asked, self._automatic, tables.get("fields", [{}])[0]
        automatic.instructions = tables["instructions"].strip()
        automatic.question = first.get("name", "")
        if asked.instructions:
            tables["instructions"] = asked.instructions
        if asked.question and automatic.question:
            first["name"] = asked.question
        if self._panels:
            tables["panels"] = self._panels
        if not self._proposed.built_in:
            return tomli_w.dumps(tables, multiline_strings=True)
        source = load_codebook(self._proposed.built_in)
        return source if parse_toml(source) == tables else rewrite_toml(source, tables)

    def _take_built_in(self) -> dict[str, Any]:
        self._proposed.built_in = KINDS[self._kind].built_in
        return parse_toml(load_codebook(self._proposed.built_in))

    def _count_labels(self, tally: Tally, codebook: Codebook) -> None:
        proposed, scored = self._proposed, codebook.primary
        if kept := next((text for text, code in self._asked.meanings.items() if not code and scored.match(text)), None):
            raise Refusal(f"{kept!r} is one of the codebook's labels, so it is always a verdict.")
        if 0 < tally.coded < tally.rows * 0.9 and not self._choices.random_sample:
            proposed.notes.append(_IF_RANDOM)
        counts = Counter(dict.fromkeys((label.code for label in scored.labels), 0))
        for text, count in tally.values.items():
            if code := scored.match(text):
                counts[code] += count
            elif text in tally.judged:
                proposed.unread += tally.judged[text]
        if self._kind in (LABEL, RATING) and scored.labels:
            proposed.counts = list(counts.items())

    def _label(self, tally: Tally) -> dict[str, Any]:
        found, asked, automatic = _find_labels(tally), self._asked, self._automatic
        built_in = parse_codebook(load_codebook(KINDS[LABEL].built_in)).primary
        if fits := bool(found) and all(map(built_in.match, found)):
            automatic.labels, automatic.ordered = list(built_in.domain), built_in.scale == "ordinal"
        else:
            ladder = next((each for each in _LADDERS if {*map(fold_label, found)} <= {*each} and len(found) > 2), None)
            automatic.labels = sorted(found, key=lambda t: ladder.index(fold_label(t)) if ladder else natural_order(t))
            automatic.ordered = bool(ladder)
        if fits and not asked.labels and asked.ordered is None:
            return self._take_built_in()
        if len(codes := asked.labels or automatic.labels) < 2:
            cause = f"The files hold {count_of(len(codes), 'label')}, and coders need two or more to choose from. "
            raise Refusal(cause, _TYPE_LABELS)
        if len(codes) > _MOST_LABELS and not asked.labels:
            automatic.labels = []
            cause = f"The columns of labels hold {len(codes):,} different values, which is no list to choose from. "
            raise Refusal(cause, "Check those columns, and what is being judged.")
        ordered = automatic.ordered if asked.ordered is None else asked.ordered
        labels = _spell_labels(codes, tally, kinds.fold_verdict)
        question = {"key": "verdict", "name": "Which label fits the response?"}
        tables: dict[str, Any] = {
            "name": asked.name,
            "instructions": "Read the response, and choose the label that describes it best.",
            "fields": [question | {"scale": "ordinal" if ordered else "nominal", "labels": labels}],
        }
        if not tally.has_gold and len(codes) <= _MOST_RATES:
            self._proposed.notes.append("No column is gold, so systems are compared by their share of each label.")
            keys = [re.sub(r"[^a-z0-9]+", "_", code.lower()).strip("_")[:40] for code in codes]
            keys = keys if all(keys) and len(set(keys)) == len(keys) else [str(n + 1) for n in range(len(keys))]
            rates = zip(keys, codes, strict=True)
            tables["rates"] = [{"key": f"share_{key}", "name": f"Share {c}", "label": [c]} for key, c in rates]
        return tables

    def _settle_meanings(self, tally: Tally, guesses: dict[str, str]) -> dict[str, str]:
        """By each of the files' spellings, the code that it means. `guesses` are by the folded word."""
        groups = _group_spellings(tally.values)
        shown = sorted(groups, key=lambda word: (not guesses.get(word), -groups[word].total()))[:_MOST_VALUES]
        titles = {word: _spell(groups[word]) for word in shown}
        self._automatic.meanings = {title: guesses.get(word, "") for word, title in titles.items()}
        self._proposed.counts = [(title, groups[word].total()) for word, title in titles.items()]
        guesses = guesses | {kinds.fold_verdict(text): code for text, code in self._asked.meanings.items()}
        return {text: guesses[word] for word, group in groups.items() for text in group if guesses.get(word)}

    def _pass(self, tally: Tally) -> dict[str, Any]:
        guesses = {kinds.fold_verdict(text): kinds.read_pass(text) or "" for text in tally.values}
        if any(len(word) == 1 and not code for word, code in guesses.items()):  # beside A and B, C is not "correct"
            guesses |= {word: "" for word in guesses if len(word) == 1}
        if tally.by_column and all(_FAULTS.search(fold_name(name)) for name in tally.by_column):
            flags = ("true", "false", "yes", "no", "t", "f", "y", "n", "1", "0")  # of a fault, so yes fails
            guesses |= {word: PASSED if guesses[word] == FAILED else FAILED for word in flags if word in guesses}
        meanings = self._settle_meanings(tally, guesses)
        unknown = [title for title, _ in self._proposed.counts if title not in meanings]
        if len({*meanings.values()}) < 2 and not all(map(kinds.may_be_failure, unknown)):
            remedy = Option("give --label VALUE=pass and --label VALUE=fail", "choose it under “Verdicts”")
            words = join_words([repr(title) for title in unknown])
            raise Refusal(f"Nothing says whether to count {words} as a pass or a fail: ", remedy, ".")
        usual = parse_toml(load_codebook(KINDS[PASS].built_in))["fields"][0]["labels"]
        is_usual = all(kinds.read_pass(text) in (meanings.get(text), None) for text in tally.values)
        has_reference = any(choice.role == REFERENCE for choice in self._chosen)
        tables = self._take_built_in() if is_usual and has_reference else parse_toml(kinds.read_starter(PASS))
        labels = tables["fields"][0]["labels"]
        if not self._proposed.built_in:
            tables["name"] = self._asked.name
            for label, same in zip(labels, usual, strict=True) if is_usual else ():
                label["aliases"] = [same["code"], same["name"], *(a for a in same["aliases"] if a != label["code"])]
        _add_aliases(tables, dict(zip((PASSED, FAILED), labels, strict=True)), meanings)
        return tables

    def _pair(self, tally: Tally) -> dict[str, Any]:
        guesses = {kinds.fold_verdict(text): kinds.read_side(text) or "" for text in tally.values}
        if "2" in guesses:
            guesses |= dict.fromkeys(guesses.keys() & {"0", "3", "1.5"}, TIE)
        elif "1" in guesses:  # beside 0, it could be either side
            guesses["1"] = ""
        meanings, tables = self._settle_meanings(tally, guesses), self._take_built_in()
        if tally.values and not meanings:
            flags = Option("give --label VALUE=A, --label VALUE=B and --label VALUE=tie", "choose it under “Verdicts”")
            raise Refusal("Nothing says which side each verdict favours: ", flags, ".")
        _add_aliases(tables, {label["code"]: label for label in tables["fields"][0]["labels"]}, meanings)
        return tables

    def _grade(self, tally: Tally) -> dict[str, Any]:
        return self._take_built_in() if tally.columns & {GRADED, EXAMPLE_TAGS} else parse_toml(self._proposed.source)

    def _rate(self, tally: Tally) -> dict[str, Any]:
        numbers, automatic = _find_ratings(tally), self._automatic
        automatic.lowest, automatic.highest = map(spell_number, _find_scale(numbers))
        ends = [
            read_number(self._asked.lowest or automatic.lowest),
            read_number(self._asked.highest or automatic.highest),
        ]
        low, high = ends
        if low is None or high is None or low >= high:
            raise Refusal("The scale needs two numbers, with the lower one first.")
        scale: dict[str, Any] = {"range": [int(end) if end.is_integer() else end for end in (low, high)]}
        if all(number.is_integer() for number in (low, high, *numbers)) and high - low < _MOST_POINTS:
            points = [str(point) for point in range(int(low), int(high) + 1)]
            scale = {"labels": _spell_labels(points, tally, lambda text: _spell_point(text, high))}
        tops = {name: _find_scale(_read_ratings(texts))[1] for name, texts in tally.by_column.items() if len(texts) > 2}
        if tops and not (self._asked.lowest or self._asked.highest) and max(tops.values()) >= 5 * min(tops.values()):
            least, most = (end(tops, key=tops.__getitem__) for end in (min, max))
            leave = Option("leave one out with --attribute COL", "set one to “Attribute only”")
            raise Refusal(f"{least!r} and {most!r} are on different scales. Rescale one in the file, or ", leave, ".")
        keys = self._list_keys()
        fields = [{"key": key} for key in keys] or [{"key": "rating", "name": "How good is the response?"}]
        if not keys and (aspect := self._find_aspect()):
            keys, fields = [aspect], [{"key": aspect, "name": f"How good is the response's {aspect}?"}]
        what = f"the response's {join_words([key.replace('_', ' ') for key in keys])}" if keys else "the response"
        return {
            "name": self._asked.name,
            "instructions": f"Rate {what}. A higher number is better.",
            "fields": [each | {"scale": "interval"} | scale for each in fields],
        }


def _list_uses(layout: LabelLayout) -> Iterator[tuple[str, str]]:
    for labels in layout.labels:
        yield from ((labels.kind, column.name) for column in labels.columns if column is not labels.note)
    if layout.long:
        yield from ((kind, column.name) for kind in ("mapper", "coder") for column in layout.roles.get("label", ()))
    for role, columns in sorted(layout.roles.items(), key=lambda each: each[1][0].index):
        if use := "shown" if role.startswith(PANEL_PREFIX) else _USES.get(role):
            yield from ((use, column.name) for column in columns)
    yield from (("shown", each.column.name) for each in layout.inherited if each.role != TAGS)
    yield from (("system", name) for role, name in layout.constants.items() if _USES.get(role) == "system")


def _count_file(layout: LabelLayout, tally: Tally, respelled: LabelIndex) -> None:
    columns = [(c, each.kind == "mapper") for each in layout.labels for c in each.columns if c is not each.note]
    golds = layout.roles.get("gold", [])
    counts = [(column, is_judged, Counter[str]()) for column, is_judged in (*columns, *((c, False) for c in golds))]
    long: Counter[tuple[str, bool]] = Counter()
    for _, cells in layout.table.rows():
        tally.rows += 1
        tally.coded += any(column.read(cells) for column, is_judged in columns if not is_judged)
        for column, _, own in counts:
            own[name_side(layout, cells, spell_label(column.read(cells)))[:_LONGEST]] += 1
        for column in layout.roles.get("label", ()) if layout.long else ():
            long[spell_label(column.read(cells))[:_LONGEST], layout.roles["kind"][0].read(cells) == "mapper"] += 1
    for (text, is_judged), count in long.items():
        (tally.judged if is_judged else tally.trusted)[text] += count * bool(text)
    for column, is_judged, own in counts:
        for text, count in ((respelled.find(text) or text, count) for text, count in own.items() if text):
            (tally.judged if is_judged else tally.trusted)[text] += count
            tally.by_column[column.name].add(text)
            tally.has_gold |= column in golds
    tally.judged, tally.trusted = +tally.judged, +tally.trusted


def _group_spellings(values: Counter[str]) -> dict[str, Counter[str]]:
    """By the folded word. Sentences are left out: they may be a judge's reasoning."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in values.items():
        if kinds.may_be_label(text) and fold_words(text) != fold_words(NO_ANSWER):
            groups[kinds.fold_verdict(text)][text] = count
    return groups


def _spell(spellings: Counter[str]) -> str:
    """The commonest, and `4` for `4.0`."""
    text = kinds.unwrap(spellings.most_common(1)[0][0])
    return text if (number := read_number(text)) is None else spell_number(number)


def _find_labels(tally: Tally) -> list[str]:
    """A mapper's value that no person gave is a label if it is repeated or numbered like theirs, and no error."""
    trusted, groups = _group_spellings(tally.trusted), _group_spellings(tally.values)
    least = min(max(_RARE * tally.judged.total(), 2 * bool(trusted)), _REPEATED)
    is_numbered = bool(trusted) and all(map(_NUMBERED.match, trusted))

    def is_label(word: str, group: Counter[str]) -> bool:
        if kinds.may_be_failure(word) or "None" in group:
            return False
        if is_numbered and _NUMBERED.match(word):
            return True
        # A short sentence, such as an apology, comes again and again too.
        is_prose = bool(trusted) and any(" " in text and _PROSE.search(text) for text in group)
        return group.total() >= (max(_RARE * tally.judged.total(), 2) if is_prose else least)

    kept = {
        word: _spell(trusted.get(word) or group)
        for word, group in groups.items()
        if word in trusted or is_label(word, group)
    }
    # In gold, `C/D` accepts either.
    either = [word for word in kept if "/" in word and any(part in kept for part in word.split("/"))]
    for word in either:
        for part in kept.pop(word).split("/"):
            kept.setdefault(kinds.fold_verdict(part), part.strip())
    return list(kept.values())


def _spell_labels(codes: list[str], tally: Tally, fold: Callable[[str], str]) -> list[Any]:
    """With the spellings that the importer would not match by itself as aliases."""
    aliases: dict[str, dict[str, str]] = {fold_label(code): {} for code in codes}
    for text in tally.values:
        if fold_label(text) not in aliases and kinds.may_be_label(text) and fold(text) in aliases:
            aliases[fold(text)].setdefault(fold_label(text), text)
    found = ((code, list(aliases[fold_label(code)].values())) for code in codes)
    return [{"code": code, "aliases": own} if own else code for code, own in found]


def _add_aliases(tables: dict[str, Any], labels: dict[str, dict[str, Any]], meanings: dict[str, str]) -> None:
    scored = Codebook.model_validate(tables).primary
    for text, code in meanings.items():
        if code not in labels:
            raise Refusal(f"{text!r} cannot mean {code[:80]!r}. Choose {' or '.join(labels)}.")
        if scored.match(text) != labels[code]["code"]:
            labels[code].setdefault("aliases", []).append(text)


def _spell_point(text: str, highest: float) -> str:
    """`4/5` is 4, on a scale that ends at 5."""
    number, _, top = kinds.unwrap(text).partition("/")
    return fold_label(number) if not top or read_number(top) == highest else ""


def _read_ratings(texts: Iterable[str]) -> list[float]:
    return [number for number in map(kinds.read_rating, texts) if number is not None]


def _find_ratings(tally: Tally) -> list[float]:
    """Without a mapper's few that are far off the scale, or the -1 that stands for its failure."""
    judged = sorted(_read_ratings(tally.judged.elements()))
    trusted = _read_ratings(tally.trusted)
    for column in (sorted({*_read_ratings(texts)}) for texts in tally.by_column.values()):
        if len(column) > 2 and column[-1] > max(2 * column[-2], 10) and [*judged, *trusted].count(column[-1]) == 1:
            judged, trusted = ([n for n in own if n != column[-1]] for own in (judged, trusted))  # a total, or a slip
    rare = int(_RARE * len(judged))
    if judged and judged[-1] > 1 and {number for number in judged if number < 0} == {-1}:
        judged = [number for number in judged if number >= 0]
    low, high = _find_scale([*judged[rare : len(judged) - rare], *trusted])
    # A scale's ends are seldom used, so a value just past the usual ones is on it.
    return [*trusted, *(number for number in set(judged) if low - 1 <= number <= (10 if high == 7 else high))]


def _find_scale(numbers: list[float]) -> tuple[float, float]:
    """The usual scale that holds them."""
    if not numbers:
        return 1, 5
    least, most = min(numbers), max(numbers)
    if least < 0:
        return -(end := math.ceil(max(-least, most))), end
    high = next((top for top in _TOPS if most <= top), math.ceil(most))
    return int(least >= 1 and 1 < high <= 10), high
