"""The first choices for a file of pairs: whose verdicts its columns hold, where their names leave little doubt."""

import re

from annotation.codebook import Codebook
from annotation.errors import Refusal
from annotation.importing.label_layout import LabelLayout
from annotation.importing.labels import Spellings
from annotation.importing.options import CODER_LABELS, MAPPER_LABELS, SWAPPED_LABELS, ImportOptions, NamedFile
from annotation.importing.sources import open_table
from annotation.importing.uploads.choices import ColumnChoice, FileChoices
from annotation.matching import fold_name
from annotation.system_names import AMBIGUOUS, WELL_KNOWN
from annotation.tables.cells import is_own_export

PROPOSED = "Columns of verdicts were given raters from their names. Check which are people and which are models."
_MODELS = sorted({"llm", "mapper", *(fold_name(name) for name in WELL_KNOWN if name not in AMBIGUOUS)})
_MODEL = re.compile(rf"(?:^|_)(?:{'|'.join(map(re.escape, _MODELS))})(?![a-z])")
_PERSON = re.compile(r"(?:human|author|expert|annotator|coder|worker|clinician|physician)(?:_?\d+)?")
_SWAPPED = re.compile(r"(?:^|_)(?:swap(?:ped)?|reversed?|flipped|ba)$")
_AS_GIVEN = re.compile(r"(?:^|_)(?:as_given|original|forward|ab)$")
_UNNAMED = "judge"


def propose_choices(file: NamedFile, codebook: Codebook) -> FileChoices:
    is_label = Spellings(codebook, {}).is_label
    try:
        layout = LabelLayout(open_table(file, ImportOptions()), ImportOptions(), codebook, is_label)
    except Refusal:
        return FileChoices()
    if not layout.has_sides or layout.labels or is_own_export(layout.table.columns):
        return FileChoices()
    names = {fold_name(each.name): each.name for each in layout.advisor.find_labels(layout.used) if not each.path}
    as_given = {_AS_GIVEN.sub("", folded): name for folded, name in names.items() if not _SWAPPED.search(folded)}
    chosen: dict[str, tuple[str, str]] = {}
    for folded, name in names.items():
        if _SWAPPED.search(folded):
            if first := as_given.get(stem := _SWAPPED.sub("", folded)):
                mapper = first if fold_name(first) == stem else stem or _UNNAMED
                chosen |= {first: (MAPPER_LABELS, mapper), name: (SWAPPED_LABELS, mapper)}
        elif _MODEL.search(folded):
            chosen.setdefault(name, (MAPPER_LABELS, name))
        elif _PERSON.fullmatch(folded):
            chosen.setdefault(name, (CODER_LABELS, name))
    # In the file's order, as the page's form will send them back.
    columns = [(name, *chosen[name]) for name in names.values() if name in chosen]
    return FileChoices(columns=[ColumnChoice(column=name, role=role, rater=rater) for name, role, rater in columns])
