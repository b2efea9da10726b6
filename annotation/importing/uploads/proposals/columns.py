"""The first choices for some files: a role for each column whose name or contents tell, beside those already given."""

from collections import defaultdict
from dataclasses import dataclass

from annotation.codebook import Codebook
from annotation.codebook.number import spell_number
from annotation.errors import Refusal
from annotation.importing.doubts import WORDS_FOR_NOTHING
from annotation.importing.options import CODER_LABELS, FINAL, MAPPER_LABELS, ROLES, NamedFile
from annotation.importing.sources import open_table
from annotation.importing.uploads.choices import Choices, FileChoices, make_table_options
from annotation.importing.uploads.proposals import raters, texts
from annotation.importing.uploads.proposals.keys import propose_keys
from annotation.importing.uploads.proposals.kinds import (
    KINDS,
    LABEL,
    PAIR,
    PASS,
    RATING,
    RUBRIC,
    read_rating,
    sketch_codebook,
)
from annotation.importing.uploads.proposals.profile import Column, Profile
from annotation.messages import Message, Option
from annotation.tables import TableFile
from annotation.tables.cells import is_own_export
from annotation.text import join_words

PROPOSED = "Columns of verdicts were given raters from their names. Check which are people and which are models."
_NAME_IT = Option("name it with --mapper NAME=COL", "set it to “One mapper’s labels”")
_NO_JUDGE = Message("No column was taken for a judge's. If one has its verdicts, with no other words, ", _NAME_IT, ".")


@dataclass
class ProposedColumns:
    choices: Choices
    notes: list[str]
    fault: Message | None
    """Why the files do not seem to be of this kind."""


def propose_columns(
    files: list[NamedFile], choices: Choices, kind: str, codebook: Codebook | None = None
) -> ProposedColumns:
    """For a new study. `codebook` is given where it is not to be proposed too."""
    choices = choices.model_copy(deep=True)
    groups = _group_files(files, choices, codebook or sketch_codebook(kind))
    profiles = list(groups)
    for profile in profiles:
        texts.propose_texts(profile, kind)
        profile.read(raters.is_named)
    test = raters.make_test(kind, profiles, codebook)
    verdicts = {profile: raters.find_verdicts(profile, kind, test) for profile in profiles}
    fault = _doubt_kind(verdicts, kind)
    shared = set.intersection(*({column.words for column in profile.columns.values()} for profile in profiles))
    for profile, found in verdicts.items():
        raters.propose_row_rater(profile, found)
        propose_keys(profile, found, shared)
        raters.propose_raters(profile, kind, found)
        texts.propose_panels(profile, kind)
        _propose_missing(profile, choices, kind)
        if kind == RATING:
            _propose_percentages(found, choices)
        for position, own in zip(groups[profile], profile.finish(), strict=True):
            choices.files[position] = own
    has_judge = any(each.layout.long or each.labelled or each.list_roles(MAPPER_LABELS, "mapper") for each in profiles)
    notes = [note for profile in profiles for note in profile.notes]
    return ProposedColumns(choices, notes + [_NO_JUDGE] * (not has_judge), fault)


def propose_verdicts(file: NamedFile, codebook: Codebook) -> FileChoices:
    """For a file of pairs that comes to a study later: only raters whose columns' names leave little doubt."""
    try:
        profile = Profile([open_table(file, make_table_options(FileChoices()))], [FileChoices()], codebook)
        if not profile.layout.has_sides or profile.layout.labels or is_own_export(profile.layout.table.columns):
            return FileChoices()
        profile.read(lambda words: False)
    except Refusal:
        return FileChoices()
    found = raters.find_verdicts(profile, PAIR, lambda each: each.share(codebook.primary.match) > 1 / 2, sure=True)
    raters.propose_raters(profile, PAIR, [each for each in found if each.words not in ROLES["gold"]], sure=True)
    return profile.finish()[0]


def _group_files(files: list[NamedFile], choices: Choices, codebook: Codebook) -> dict[Profile, list[int]]:
    """With the positions of each profile's files."""
    groups: dict[tuple[str, ...], dict[int, TableFile]] = defaultdict(dict)
    for position, (file, own) in enumerate(zip(files, choices.files, strict=True)):
        table = open_table(file, make_table_options(own, choices.missing))
        if not (codebook.on_pairs or own.across or own.constants) and (wide := texts.find_wide(table.columns)):
            own.across = {"system": wide}
        groups[tuple(table.columns)][position] = table
    return {
        Profile(list(tables.values()), [choices.files[position] for position in tables], codebook): list(tables)
        for tables in groups.values()
    }


def _propose_missing(profile: Profile, choices: Choices, kind: str) -> None:
    """R and pandas write NA where people labelled only some of the rows."""
    columns = profile.list_roles(CODER_LABELS, FINAL, "gold", *["label"] * profile.has("coder"))
    words = {text for column in columns for text in column.counts if text in WORDS_FOR_NOTHING}
    if words := words - {*choices.missing, *["None"] * (kind == LABEL)}:
        choices.missing += sorted(words)
        profile.notes.append(f"Cells that hold only {join_words([repr(word) for word in sorted(words)])} are empty.")


def _propose_percentages(verdicts: list[Column], choices: Choices) -> None:
    """A range has no labels that these could be aliases of."""
    texts = sorted({text for column in verdicts for text in column.counts if text.endswith(("%", "/100"))})
    lines = [f"{text} = {spell_number(number)}" for text in texts if (number := read_rating(text)) is not None]
    choices.spellings = "\n".join(dict.fromkeys([*choices.spellings.splitlines(), *lines]))


def _doubt_kind(verdicts: dict[Profile, list[Column]], kind: str) -> Message | None:
    profiles = list(verdicts)
    names = [name for profile in profiles for name in profile.layout.table.columns]
    has_response = any(profile.has("response") for profile in profiles)
    if kind != PAIR and not has_response and (sides := texts.find_sides(names)):
        return _offer_kind(f"{join_words([repr(name) for name in sides.values()])} are the two sides of a pair", PAIR)
    judged = [each for found in verdicts.values() for each in found if raters.guess_whose(each.words) != raters.GOLD]
    if any(profile.labelled or profile.layout.long or profile.layout.has_sides for profile in profiles) or judged:
        return None
    graded = (each for profile in profiles for each in profile.free if raters.lists_grades(each))
    if kind != RUBRIC and (column := next(graded, None)):
        return _offer_kind(f"{column.name!r} holds the grades of each item's criteria", RUBRIC)
    for other in (other for other in (PASS, RATING, LABEL) if other != kind):
        test = raters.make_test(other, profiles, strict=True)
        found = [each for profile in profiles for each in raters.find_verdicts(profile, other, test, sure=True)]
        if found := [each for each in found if raters.guess_whose(each.words) != raters.GOLD]:
            cause = f"No column holds verdicts of the kind that you chose, and {found[0].name!r} holds another kind"
            return Message(_offer_kind(cause, other), " If it is the right kind after all, ", _NAME_IT, ".")
    if kind == RUBRIC and not any(profile.has("rubric") for profile in profiles):
        remedy = Option("Name it with --column rubric=COL", "Set one to “Rubric”")
        return Message(
            "No column holds each item's criteria. ",
            remedy,
            ", or add the file that has them. "
            "With a criterion a row, name the columns criterion, points and criteria_met.",
        )
    return None


def _offer_kind(cause: str, kind: str) -> Message:
    return Message(f"{cause}. ", Option(f"Give --kind {kind}.", f"Choose “{KINDS[kind].title}” as what is judged."))
