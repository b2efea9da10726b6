"""Which columns hold verdicts, and whose. In doubt they are a mapper's, since people's labels become the truth."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from annotation.codebook import Codebook
from annotation.errors import Refusal
from annotation.importing.advice import RATER
from annotation.importing.grades import has_grades
from annotation.importing.options import CODER_LABELS, FINAL, JUDGE, MAPPER_LABELS, SWAPPED_LABELS
from annotation.importing.uploads.proposals.kinds import (
    LABEL,
    PAIR,
    PASS,
    RATING,
    RUBRIC,
    fold_verdict,
    may_be_label,
    read_pass,
    read_rating,
    read_side,
)
from annotation.importing.uploads.proposals.profile import Column, Profile, decides, naming
from annotation.matching import fold_name, read_number
from annotation.names import check_rater_name
from annotation.system_names import WELL_KNOWN
from annotation.tables.nested import parse_nested

GOLD = "gold"
_JUDGES = r"judge[ds]? grader evaluator eval auto(?:mated|matic|rater)? mapper"
_PEOPLE = r"annotat(?:or|ion) rater coder expert author clinician physician doctor nurse reviewer labell?er worker user"
_QUALITIES = """
    coherence consistency fluency relevance helpfulness correctness accuracy faithfulness completeness clarity safety
    conciseness factuality groundedness naturalness informativeness empathy quality overall
"""
_VERDICTS = r"""
    verdict label score rating grade judge?ment decision result vote choice winner prefer(?:ence|red) better class
    (?:is_)?(?:correct|right|pass(?:ed)?)
"""
ASPECTS = set(_QUALITIES.split()) - {"quality", "overall"}
JUDGING = naming(_JUDGES)
MODEL = naming(" ".join(re.escape(fold_name(name)) for name in WELL_KNOWN) + " o[134]")
_MACHINE = naming(rf"{_JUDGES} llm ai model predicted heuristic keywords? regex exact_match")
_HUMAN, _PERSON = naming("humans? manual people"), re.compile(rf"{naming(_PEOPLE).pattern}|^[aehr]\d+(?:_|$)")
_SETTLED = naming("consensus adjudicated")
_FINAL = naming("final majority resolved")
_GOLD = naming("gold(?:en)? ground_truth gt truth true expected target reference correct_(?:label|answer|class)")
_VERDICT = naming(f"{_VERDICTS} {_QUALITIES}")
_ENDING = re.compile(rf"[\s_.-]*(?<![^\s_.-])(?:{'|'.join(_VERDICTS.split())})$", re.IGNORECASE)
_OTHER = naming(r"""
    id idx index tokens? length latency time(?:stamp)? seconds ms cost confidence prob\w* count seed temperature turn
    error agree\w* parsed? name version
""")
_ROW_RATER = re.compile(r"(?:judge|evaluator|grader)(?:_?id|_?name|_model)?")
_SWAPPED = re.compile(r"(?:^|_)(?:swap(?:ped)?|reversed?|flipped|ba)$")
_AS_GIVEN = re.compile(r"(?:^|_)(?:as_given|original|forward|ab)$")
_MOST_LABELS, _MOST_RATERS = 50, 200
_WHOLE = {None, *range(-_MOST_LABELS, _MOST_LABELS)}
"""What a label reads as: no number, or a small whole one."""

Test = Callable[[Column], bool]


def guess_whose(words: str) -> str:
    """By a folded name alone. Empty if it does not say."""
    if _SETTLED.search(words) or (_HUMAN.search(words) and _FINAL.search(words)):
        return FINAL
    if _HUMAN.search(words):
        return CODER_LABELS
    if _MACHINE.search(words) or MODEL.search(words):
        return MAPPER_LABELS
    return CODER_LABELS if _PERSON.search(words) else GOLD if _GOLD.search(words) else ""


def is_named(words: str) -> bool:
    """As a column of verdicts might be."""
    telling = guess_whose(words) or any(names.search(words) for names in (_VERDICT, _FINAL, _SWAPPED, _AS_GIVEN))
    return bool(telling) and not _OTHER.search(words)


def make_test(
    kind: str, profiles: Sequence[Profile], codebook: Codebook | None = None, *, strict: bool = False
) -> Test:
    """Whether a column's values are mostly verdicts of this kind."""
    systems = {text for p in profiles for column in p.list_roles("system_a", "system_b") for text in column.counts}
    if kind == RUBRIC:
        return lists_grades
    tests: dict[str, Callable[[str], object]] = {
        PASS: read_pass,
        RATING: lambda text: read_rating(text) is not None,
        PAIR: lambda text: read_side(text) or text in systems,
    }
    test = tests[kind] if kind != LABEL else _find_labels(profiles, codebook)
    return _may_pass if kind == PASS and not strict else lambda column: _fits(column, test, kind)


def _fits(column: Column, test: Callable[[str], object], kind: str) -> bool:
    return column.share(test) > 1 / 2 and not (kind == PASS and column.share(_is_rating) > 1 / 10)


def _may_pass(column: Column) -> bool:
    """Also a few words of a judge's own, such as A, B and C, of which the lead will say which is a pass."""
    few = column.is_short and 1 < len({*map(fold_verdict, column.counts)}) <= 3 and not column.share(_is_rating)
    is_verdict = _VERDICT.search(column.words) and guess_whose(column.words) != GOLD
    return _fits(column, read_pass, PASS) or bool(few and is_verdict and is_categorical(column))


def _is_rating(text: str) -> bool:
    return (read_number(text) or 0) not in (0, 1, -1)


def lists_grades(column: Column) -> bool:
    listed = parse_nested(column.first)
    plain = isinstance(listed, list) and all(isinstance(each, str) and read_pass(each) for each in listed)
    return has_grades(listed) or (plain and bool(listed))


def _find_labels(profiles: Sequence[Profile], codebook: Codebook | None) -> Callable[[str], object]:
    """Labels are whatever gold holds, or else what most of the raters' columns have in common."""

    def list_values(columns: list[Column]) -> set[str]:
        return {fold_verdict(text) for column in columns for text in column.counts if text and may_be_label(text)}

    def rank(column: Column) -> tuple[bool, int]:
        own = list_values([column])
        return guess_whose(column.words) == GOLD, sum(c.share(lambda t: fold_verdict(t) in own) > 1 / 2 for c in named)

    if codebook:
        return lambda text: all(map(codebook.primary.match, text.split("/"))) or codebook.primary.match(text)
    named = [each for p in profiles for each in p.free if is_named(each.words) and is_categorical(each)]
    named = [each for each in named if not RATER.search(each.words)] or named  # which may hold raters' names
    given = [column for profile in profiles for column in (*profile.labelled, *profile.list_roles(GOLD))]
    known = list_values(given or sorted(named, key=rank, reverse=True)[:1])
    # Gold may have only some of the labels, as where every prompt should be refused.
    known |= list_values([each for each in named if each.share(lambda text: fold_verdict(text) in known) > 1 / 20])
    known |= {part for text in known for part in text.split("/")}
    return lambda text: all(part in known for part in fold_verdict(text).split("/"))


def is_categorical(column: Column) -> bool:
    common = dict(column.counts.most_common(_MOST_LABELS))
    repeats = max(common.values()) > 1 or column.counts.total() < 10
    return repeats and column.share(lambda t: t in common and may_be_label(t) and read_number(t) in _WHOLE) > 0.6


def find_verdicts(profile: Profile, kind: str, test: Test, *, sure: bool = False) -> list[Column]:
    """Many columns hold a number, or a yes or no, so those count only where their names tell."""
    fitting = [each for each in profile.free if not _OTHER.search(each.words) and test(each)]
    if any(not each.source.path and guess_whose(each.words) != GOLD for each in fitting):
        fitting = [each for each in fitting if not each.source.path]  # a raw reply holds the same verdict again
    telling = (_FINAL, _SWAPPED, _AS_GIVEN)
    found = [each for each in fitting if guess_whose(each.words) or any(names.search(each.words) for names in telling)]
    rest = [each for each in fitting if each not in found]
    if kind == PAIR or (kind == LABEL and not sure):
        found += [each for each in rest if each.share(lambda t: read_pass(t) or read_number(t) is not None) < 1 / 2]
    has_judge = profile.labelled or any(guess_whose(each.words) == MAPPER_LABELS for each in found)
    named = [each for each in rest if is_named(each.words) and not (has_judge and _ENDING.sub("", each.words))]
    qualities = [each for each in named if each.words in _QUALITIES.split()]
    found += [each for each in named if each not in qualities[1:]]
    if not (sure or has_judge or named) and len(rest) == 1:
        found += rest
    return [each for each in fitting if each in found]


def propose_row_rater(profile: Profile, verdicts: list[Column]) -> None:
    """For one rating a row, beside a column that names who gave it."""
    unsigned = [each for each in verdicts if not guess_whose(each.words)]
    columns = [each for each in profile.free if RATER.search(each.words) or _ROW_RATER.fullmatch(each.words)]
    key = profile.list_roles("item", "system", "condition", "repeat", "system_a", "system_b")
    # People may be numbered, as labels are. Then they are what tells a response's rows apart.
    numbered = [c for c in columns if profile.has("item") and RATER.search(c.words) and not decides(key, [c])]
    columns = [each for each in columns if each.is_short and (each not in verdicts or each in numbered)]
    if len(unsigned) != 1 or not columns or profile.layout.long or profile.has("coder") or profile.has("mapper"):
        return
    whose = {guess_whose(fold_name(name)) for name in columns[0].counts}
    are_people = MAPPER_LABELS not in whose and (CODER_LABELS in whose or guess_whose(columns[0].words) == CODER_LABELS)
    if MAPPER_LABELS in whose and len(whose) > 1:
        profile.notes.append(f"All in {columns[0].name!r} are read as mappers. Import any people's rows separately.")
    if are_people and len(columns[0].counts) > _MOST_RATERS:  # a crowd, of which each gave a vote or two
        profile.choose(unsigned[0].name, CODER_LABELS, "crowd")
    elif are_people or len(columns[0].counts) > 1 or len(verdicts) == 1:
        profile.choose(columns[0].name, "coder" if are_people else "mapper")
        profile.choose(unsigned[0].name, "label")


def propose_raters(profile: Profile, kind: str, verdicts: list[Column], *, sure: bool = False) -> None:
    """If `sure`, only where the column's name says whose they are."""
    verdicts = [each for each in verdicts if each in profile.free]
    has_people = any(guess_whose(each.words) == CODER_LABELS for each in verdicts)
    _propose_orders(profile, verdicts if kind == PAIR else [])
    for column in (each for each in verdicts if each in profile.free):
        stem, field = split_field(column.name) if kind == RATING else (column.name, "")
        role = guess_whose(fold_name(stem)) or (FINAL if has_people and _FINAL.search(column.words) else "")
        if role == GOLD:
            role = _place_gold(profile, kind, column)
        elif not sure:
            role = role or MAPPER_LABELS
        if role in (MAPPER_LABELS, CODER_LABELS):
            profile.choose(column.name, role, _name_rater(profile, stem, is_shared=bool(field)))
        elif role and (field or not profile.has(role)):
            profile.choose(column.name, role)


def _place_gold(profile: Profile, kind: str, column: Column) -> str:
    """Gold is the item's. A column of that name which differs by response has people's verdicts on each."""
    folded = {hash(text): fold_verdict(text) for text in column.counts}
    given: dict[tuple[int, ...], set[str]] = defaultdict(set)
    for mark, *item in zip(column.marks, *(each.marks for each in profile.roles.get("item", [])), strict=True):
        given[tuple(item)].update([folded[mark]] if mark and mark in folded else [])
    # A few items that differ are slips, which the importer will name.
    differing = sum(len(values) > 1 for item, values in given.items() if item)
    if kind != PAIR and differing > max(len(given) / 10, 1):
        return FINAL
    return GOLD if kind in (LABEL, PAIR) else ""


def _propose_orders(profile: Profile, verdicts: list[Column]) -> None:
    as_given = {_AS_GIVEN.sub("", each.words): each for each in verdicts if not _SWAPPED.search(each.words)}
    judges = [each for each in as_given.values() if guess_whose(each.words) == MAPPER_LABELS]
    if len(judges) == 1:  # a bare `swapped` is then that judge's
        as_given.setdefault("", judges[0])
    for column in (each for each in verdicts if _SWAPPED.search(each.words)):
        if (first := as_given.get(stem := _SWAPPED.sub("", column.words))) and first in profile.free:
            mapper = _name_rater(profile, stem if _AS_GIVEN.search(first.words) else first.name)
            profile.choose(first.name, MAPPER_LABELS, mapper)
            profile.choose(column.name, SWAPPED_LABELS, mapper)


def split_field(name: str) -> tuple[str, str]:
    """The rater and the quality, in `e0.coherence` or `gpt_fluency`. The quality is empty in any other name."""
    dotted = re.fullmatch(r"(.+)\.([A-Za-z]\w{0,63})", name, re.ASCII)
    found = dotted or re.fullmatch(rf"(.+)[ _-]({'|'.join(_QUALITIES.split())})", name, re.IGNORECASE)
    return (found[1], found[2]) if found and not _ENDING.fullmatch(found[2]) else (name, "")


def _name_rater(profile: Profile, stem: str, *, is_shared: bool = False) -> str:
    """`gpt4_label` is gpt4's, and a bare `score` is the judge's."""
    taken = set() if is_shared else {each.rater for each in profile.chosen if each.role != SWAPPED_LABELS}
    short = _ENDING.sub("", stem) if fold_name(stem) not in _QUALITIES.split() else ""
    for name in (short or JUDGE, stem, f"{stem.replace(',', '').replace('@', ' ')[:100]} labels"):
        try:
            if check_rater_name(name) not in taken:
                break
        except Refusal:
            continue
    return name
