"""Which columns tell the rows apart: the item's id, the system, and any condition or repeat."""

import re
from pathlib import PurePath

from annotation.importing.advice import ID, ITEM_ID, RATER
from annotation.importing.uploads.proposals.profile import Column, Profile, count_keys, decides, naming
from annotation.importing.uploads.proposals.raters import JUDGING, MODEL
from annotation.matching import fold_name

_SYSTEM = re.compile(r"(?:^|_)(?:model|system|llm|engine|generator|agent|candidate)(?:_?name|_?id)?$")
_PARTS = {
    "repeat": naming("repeat run trial seed epoch attempt rollout"),
    "condition": naming("condition format variant template arm temperature setting"),
    "item": naming("turn round step"),
}
_LONGEST_ID = 600  # characters, of up to four bytes each


def propose_keys(profile: Profile, verdicts: list[Column], shared: set[str]) -> None:
    """`verdicts` are the columns that will be labels, and `shared` the folded names that every file has."""
    free = [column for column in profile.free if column.is_short and column not in verdicts]
    if not (profile.has("system") or profile.layout.has_sides):
        systems = [each for each in free if _SYSTEM.search(each.words) and not JUDGING.search(each.words)]
        for column in systems[:1]:
            profile.choose(column.name, "system")
            free.remove(column)
    is_named = profile.layout.named_item or "item" in profile.layout.constants
    if not is_named and (key := _find_item(profile, free, shared)) and key != profile.roles.get("item"):
        profile.choose_key(key)
    if profile.roles.get("item"):
        _name_systems_by_file(profile, verdicts)
        _tell_apart(profile, [each for each in free if each in profile.free], verdicts, may_join=not is_named)


def _find_item(profile: Profile, free: list[Column], shared: set[str]) -> list[Column]:
    prompts, rows = profile.list_roles("prompt"), len(profile.origin.marks)
    ids = [each for each in free if all(each.marks) and not RATER.search(each.words)]
    named = [each for each in ids if ITEM_ID.search(each.words)]
    if known := profile.roles.get("item"):
        # Tools give each result an `id` of its own, beside the id of what was asked.
        is_row_id = known[0].words == "id" and count_keys(known) == rows
        better = (each for each in named if is_row_id and count_keys([each]) < rows and decides([each], prompts))
        return next(([each] for each in better), known)
    named += profile.list_roles("case")
    others = [each for each in ids if ID.search(each.words) and not _guess_part(each) and count_keys([each]) > 1]
    keys = [[each] for each in (*named, *others)] + [
        [each, part] for each in named for part in ids if _guess_part(part)
    ]
    if len(prompts) == 1 and isinstance(prompts[0].first, str) and all(prompts[0].marks):
        keys += [prompts] * (prompts[0].longest <= _LONGEST_ID and count_keys(prompts) < rows)
    keys += [[profile.columns[name]] for name in sorted(profile.layout.table.counters)]
    fitting = sorted((key for key in keys if decides(key, prompts)), key=lambda key: key[0].words not in shared)
    if not prompts or count_keys(prompts) == rows:
        return next(iter(fitting), [])
    # Responses to one prompt must share an item, or systems would not be compared on the same ones.
    if repeated := next((key for key in fitting if count_keys(key) < rows), None):
        return repeated
    profile.notes.append("Some prompts come more than once, but no column names them, so each row is its own item.")
    return next(iter(fitting), [])


def _guess_part(column: Column) -> str:
    return next((role for role, names in _PARTS.items() if names.search(column.words)), "")


def _name_systems_by_file(profile: Profile, verdicts: list[Column]) -> None:
    """Where files answer the same items, or a single one is named after a model."""
    items, responses = profile.roles["item"], profile.list_roles("response")
    if profile.has("system") or profile.layout.has_sides or not (answers := responses or verdicts or profile.labelled):
        return
    stems = [PurePath(table.name).stem for table in profile.tables]
    raters = profile.list_roles("coder", "mapper")
    if len(stems) > 1 and not decides([*items, *raters], answers):
        words = [re.split("([_ ])", stem) for stem in stems]
        for end in (0, -1):  # predictions_v1 and predictions_v2 are v1 and v2
            while all(words) and len({each[end] for each in words}) == 1:
                words = [each[:end] if end else each[1:] for each in words]
        stems = list(map("".join, words))
        names = stems if all(stems) and len(set(stems)) == len(stems) else [table.name for table in profile.tables]
    elif len(stems) == 1 and responses and MODEL.search(fold_name(stems[0])) and not JUDGING.search(stems[0].lower()):
        names = stems
    else:
        return
    for choices, name in zip(profile.choices, names, strict=True):
        choices.constants["system"] = name


def _tell_apart(profile: Profile, free: list[Column], verdicts: list[Column], *, may_join: bool) -> None:
    """Where rows repeat a key with another answer. Failing a column whose name tells, the importer will advise."""
    key = profile.list_roles("item", "system", "condition", "repeat", "system_a", "system_b", "coder", "mapper")
    key += [profile.origin] * ("system" in profile.choices[0].constants)
    answers = [*profile.list_roles("response", "response_a", "response_b"), *verdicts]
    if profile.layout.long or decides(key, answers):
        return
    if part := next((each for each in free if _guess_part(each) and decides([*key, each], answers)), None):
        if not profile.has(role := _guess_part(part)):
            profile.choose(part.name, role)
        elif may_join:
            profile.choose_key([*profile.roles["item"], part])
