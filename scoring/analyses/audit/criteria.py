"""Where a judge of criteria goes wrong: by tag, and by criterion."""

import numpy as np

from annotation.labels.columns import Column
from scoring.analyses.audit.accuracy import measure_accuracy
from scoring.analyses.audit.sample import AuditSample
from scoring.figures.rows import Group, Key, Place, Results, make_count

WORST = 20


def measure_tags(sample: AuditSample) -> Results:
    """For each tag that a compared grade has, under the reading that the verdict rests on."""
    results, lead = Results(), sample.lead
    for tag, entries in sample.ledger.criteria.tags.items():
        group = Group(entries, Place(group=tag)).keep(lead.within)
        if sample.compared[group.rows].any():
            results.add(measure_accuracy(sample, lead, group, by_label=False, only=["cohen_kappa"]))
    return results


def read_texts(sample: AuditSample) -> Column:
    """Each grade's criterion. Items share one where its text is the same."""
    criteria = sample.ledger.criteria
    return Column.of(" ".join(each["criterion"].split()) for each in criteria.distinct).take(criteria.numbers)


def count_errors(sample: AuditSample) -> Results:
    """The criteria on which it errs most, in plain counts over all that was compared.

    Which way it erred is left out: an item's own criterion has few grades, so that would give their labels away.
    """
    texts, compared = read_texts(sample), sample.compared & sample.eligible
    wrong = compared & (sample.labels != sample.finals)
    errors, totals = (np.bincount(texts.codes[mask], minlength=len(texts.names)) for mask in (wrong, compared))
    worst = [code for code in np.lexsort((totals, -errors))[:WORST].tolist() if errors[code]]
    counts = ((Place(group=texts.names[code]), int(errors[code]), int(totals[code])) for code in worst)
    return Results([make_count(place, Key("errors"), "Errors", *count) for place, *count in counts])
