"""What to do after an audit."""

import numpy as np

from annotation.codebook import MultipleField
from annotation.codebook.multiple import LabelGiven
from annotation.labels.columns import group_rows
from annotation.messages import Message
from annotation.rounds.weights import read_sample
from annotation.text import count_of
from scoring.analyses.audit.effect import list_means
from scoring.analyses.audit.sample import AuditSample
from scoring.analyses.corrected import list_remedies
from scoring.stats.bounds import FEW_CASES

USUAL_SAMPLE = 100


def name_figures(sample: AuditSample) -> str:
    """What would be reported from the mapper's labels of the field."""
    return (
        "scores" if _is_scored(sample) and not isinstance(sample.field, MultipleField | LabelGiven) else "label shares"
    )


def _is_scored(sample: AuditSample) -> bool:
    """In a study of prompts, shares are the label mix's."""
    codebook, field = sample.ledger.codebook, sample.field
    if codebook.on_pairs:
        return True
    if sample.by_grade:
        return bool(codebook.rubric_scores)
    against_gold = field.key == codebook.primary.key and bool(sample.scope.gold.given.any())
    return against_gold or field.averages or (sample.subject != "prompt" and bool(list_means(sample)))


def _advise_draw(sample: AuditSample) -> list[str]:
    """Enough for a sample of the usual size, or to double one that has it, as far as there is anything left."""
    ledger, scope, subject = sample.ledger, sample.scope, sample.subject
    design = read_sample(ledger, sample.units.coded, every_wave=True)
    systems = [rows for _, rows in group_rows(*ledger.responses.blocks, within=scope.answered & ~design.certain)]
    systems = [np.concatenate(systems)] if sample.sides and systems else systems
    sizes = [(int(design.drawn[rows].sum()), len(rows)) for rows in systems if not design.drawn[rows].all()]
    if not sizes:
        return []
    have, left = min(drawn for drawn, _ in sizes), max(size - drawn for drawn, size in sizes)
    count = min(max(USUAL_SAMPLE - have, have), left)
    if count == left:
        what = f"the {count_of(sum(size - drawn for drawn, size in sizes), f'remaining {subject}')}"
    else:
        start = "a further" if have else "a fresh" if sample.tuned else "a"
        what = f"{start} random sample of {count_of(count, subject)}" + " a system" * bool(systems[1:])
    return [Message(f"Have people code {what}: ", list_remedies(scope, sample.mapper).draw(count), ".")]


def advise(sample: AuditSample, compared: int, unlabelled: int, *, fault: bool, wanting: bool) -> list[str]:
    """`fault` if one was shown, and `wanting` if more coding could settle something."""
    steps: list[str] = []
    subject = sample.ledger.codebook.subject
    suggest, mapper = sample.scope.suggest_step, sample.title
    field = (sample.field.of if isinstance(sample.field, LabelGiven) else sample.field).key
    if disputes := sample.name_disputes():
        steps.append(f"Adjudicate the {disputes}.")
    if unlabelled and sample.uncoded:
        gaps = count_of(unlabelled, f"unlabelled {subject}")
        steps.append(f"Map the {gaps} again, import labels for the gaps, or have people code them.")
    if sample.waiting:
        steps.append(f"Finish the sample: {count_of(sample.waiting, subject)} still to be coded.")
    elif sample.uncoded and (sample.doubt or (wanting and not (fault and compared))):
        steps += _advise_draw(sample)
    if sample.sides and (sample.labels >= 0).any() and not (sample.orders >= 0).all(axis=1).any():
        steps.append("To test for position bias, have it judge each pair in both orders.")
    cases = len(np.unique(sample.ledger.responses.case.codes[sample.scope.answered]))
    if compared and cases < FEW_CASES:
        steps.append(f"Add cases: there are {cases}, and most findings need {FEW_CASES}.")
    if compared and not sample.uncoded and not sample.tuned:
        steps.append(f"People have coded every {subject}, so report results from final {sample.noun}s.")
    elif compared and not sample.doubt and _is_scored(sample):
        codebook = sample.ledger.codebook
        field = codebook.rubric_scores[0].key if sample.by_grade else field
        form = {"mapper": mapper} | ({} if field == codebook.primary.key else {"field": field})
        score = suggest("corrected", "the Corrected scores page", "score", "--labels", mapper, "--corrected", **form)
        steps.append(Message(f"{'Then report' if steps else 'Report'} corrected {name_figures(sample)}: ", score, "."))
    elif compared and not sample.doubt and not sample.by_grade:
        mix = suggest(
            "mix", "the Label mix page", "mix", "--labels", mapper, "--field", field, labels=mapper, field=field
        )
        steps.append(Message("Report corrected shares: ", mix, "."))
    if fault:
        where = "label by label" if sample.parts else "in the confusion matrix"
        steps.append(f"Read its errors {where}. If you change it, audit it on fresh {subject}s.")
    return steps
