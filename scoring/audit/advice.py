"""What to do after an audit."""

import numpy as np

from annotation.text import count_of
from scoring.audit.evidence import Evidence
from scoring.stats.estimation import FEW_CASES


def advise(evidence: Evidence, compared: int, unlabelled: int, *, fault: bool, wanting: bool) -> list[str]:
    """`fault` if one was shown, and `wanting` if more coding could settle something."""
    steps = []
    study, mapper = evidence.ledger.study.name, evidence.title
    if disputes := int((evidence.disputed & evidence.eligible).sum()):
        steps.append(f"Adjudicate the {count_of(disputes, 'open dispute')}.")
    if unlabelled and evidence.uncoded:
        gaps = count_of(unlabelled, "unlabelled response")
        steps.append(f"Map the {gaps} again, import labels for the gaps, or have people code them.")
    if evidence.waiting:
        steps.append(f"Finish the sample: {count_of(evidence.waiting, 'response')} still to be coded.")
    elif evidence.uncoded and (evidence.doubt or (wanting and not fault)):
        size = "a larger" if compared and not evidence.doubt else "a fresh" if evidence.tuned else "a"
        command = f"adjudica sample {study} ROUND --per-system 100 --mapper {mapper}"
        steps.append(f"Have people code {size} random sample: `{command}`.")
    cases = len(np.unique(evidence.ledger.responses.case.codes[evidence.scope.answered]))
    if compared and cases < FEW_CASES:
        steps.append(f"Add cases: there are {cases}, and most findings need {FEW_CASES}.")
    if compared and not evidence.uncoded and not evidence.tuned:
        steps.append("People have coded every response, so report results from final labels.")
    elif compared and not evidence.doubt and evidence.ledger.codebook.subject == "prompt":
        command = f"adjudica mix {study} --labels {mapper} --field {evidence.field.key}"
        steps.append(f"Report corrected shares: `{command}`.")
    elif compared and not evidence.doubt and evidence.field.key == evidence.ledger.codebook.scored.key:
        then = "Then report" if steps else "Report"
        steps.append(f"{then} corrected scores: `adjudica score {study} --labels {mapper} --corrected`.")
    if fault:
        steps.append("Read its errors in the confusion matrix. If you change it, audit it on fresh responses.")
    return steps
