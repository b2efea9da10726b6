"""A command's flags as the choices that the page would have made, so that one proposal serves both."""

from annotation.codebook import Codebook
from annotation.importing.options import (
    ATTRIBUTE,
    CODER_LABELS,
    FINAL,
    MAPPER_LABELS,
    PAIR_ROLES,
    PANEL_PREFIX,
    REFERENCE,
    ROLES,
    SWAPPED_LABELS,
    ImportOptions,
    NamedFile,
    find_panel,
)
from annotation.importing.sources import open_table
from annotation.importing.uploads.choices import Choices, ColumnChoice, FileChoices, StudyChoices
from annotation.importing.uploads.proposals.kinds import PAIR, PASS, read_pass, read_side
from annotation.importing.uploads.proposals.raters import split_field
from annotation.matching import fold_name
from annotation.tables import TableFile
from annotation.tables.paths import ColumnIndex, NoColumn


def choose_by_flags(
    files: list[NamedFile], given: ImportOptions, asked: StudyChoices, codebook: Codebook | None
) -> Choices:
    wanted = [ColumnChoice(column=name, role=_name_role(role, codebook)) for role, name in given.columns.items()]
    wanted += [ColumnChoice(column=name, role=ATTRIBUTE) for name in given.attributes]
    wanted += [ColumnChoice(column=given.final, role=FINAL)] if given.final else []
    for role, named in ((CODER_LABELS, given.coders), (MAPPER_LABELS, given.mappers), (SWAPPED_LABELS, given.swapped)):
        wanted += [ColumnChoice(column=column, role=role, rater=rater) for rater, column in named.items()]
    tables = [open_table(file, given) for file in files] if wanted else []
    own: list[list[ColumnChoice]] = [[] for _ in files]
    for choice in wanted:
        # A flag applies to the files that have what it names. Where none has, the importer will say so.
        found = [_find_columns(table, choice) for table in tables]
        for columns, each in zip(own, found, strict=True):
            columns += each if any(found) else [choice]
    spellings = dict(given.spellings)
    if read := {PASS: read_pass, PAIR: read_side}.get(asked.kind) if not codebook else None:
        asked.meanings, spellings = {text: read(code) or code for text, code in spellings.items()}, {}
    table = {name: getattr(given, name) or "" for name in ("sheet", "encoding", "records")}
    same = ("blinding", "empty_is_no_answer", "missing", "reasoning_apart", "verbatim", "random_sample", "strata")
    return Choices(
        files=[
            FileChoices(columns=c, constants=dict(given.constants), across=dict(given.across), **table) for c in own
        ],
        spellings="\n".join(f"{text} = {code}" for text, code in spellings.items()),
        round=given.round or "",
        study=asked,
        **{name: getattr(given, name) for name in same},
    )


def _name_role(role: str, codebook: Codebook | None) -> str:
    is_panel = role not in ROLES | PAIR_ROLES and (PANEL_PREFIX + role == REFERENCE or find_panel(role, codebook))
    return PANEL_PREFIX + role.removeprefix(PANEL_PREFIX) if is_panel else role


def _find_columns(table: TableFile, choice: ColumnChoice) -> list[ColumnChoice]:
    """Under the file's own spellings. A rater's `e0` stands for `e0.coherence` and `e0.fluency`."""
    try:
        found = ColumnIndex(table).require_several(choice.column)
    except NoColumn:
        stem = fold_name(choice.column)
        names = [name for name in table.columns if fold_name(split_field(name)[0]) == stem]
    else:
        names = [each.name for each in found]
    return [choice.model_copy(update={"column": name}) for name in names]
