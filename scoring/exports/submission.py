"""One `prefix_id,predicted_label` file for each system, condition and repeat."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from annotation.codebook import NO_ANSWER
from annotation.errors import Refusal
from annotation.labels import Labels, Ledger
from annotation.labels.columns import Mask, group_rows
from annotation.messages import Option
from annotation.names import FINAL
from annotation.tables import safe_file_names, write_table
from annotation.text import count_of
from scoring.exports.selection import Selection, Written


def write_submissions(selection: Selection, folder: Path) -> Written:
    responses, field = selection.ledger.responses, selection.ledger.codebook.primary
    labels, notices = _choose_labels(selection)
    with suppress(OSError):  # which writing will report
        if folder.is_file():
            raise Refusal(f"{folder} is a file, and a submission is a folder with a file for each system.")
    scored = selection.mask & responses.applies(field)
    groups = dict(group_rows(responses.system, responses.condition, responses.repeat, within=scored))
    items = len(np.unique(responses.item.codes[selection.rows]))
    written = Written([], int(scored.sum()), notices)
    for name, rows in zip(_name_files(list(groups)), groups.values(), strict=True):
        path = folder / f"{name}.csv"
        pairs = ((responses.item[row], field.decode(labels[row])) for row in rows.tolist())
        selection.progress("Writing files", len(written.paths), len(groups))
        write_table(path, ["prefix_id", "predicted_label"], pairs, exact=True)
        written.paths.append(path)
        if len(rows) < items and not selection.options.round:
            notices.append(f"{path.name} covers {len(rows):,} of {items:,} items; a scorer may ask for all.")
    return written


def _choose_labels(selection: Selection) -> tuple[Labels, list[str]]:
    ledger, options = selection.ledger, selection.options
    field, sources = ledger.codebook.primary, options.labels or [FINAL]
    labels, origins = ledger.mixture(sources, field)
    if not (scored := selection.mask & ledger.responses.applies(field)).any():
        raise Refusal(f"None of these responses is scored on {field.key}, so there is nothing to submit.")
    if (missing := scored & (labels < 0)).any():
        disputes = int((missing & ledger.finals(field).disputed).sum())
        raters = ", ".join(ledger.title(rater) for rater in selection.raters) or "none yet"
        raise Refusal(
            f"A submission needs every label, and {','.join(sources)} lacks {_list(ledger, missing)}. ",
            f"Open disputes hold up {disputes:,} of them. " if disputes else "",
            "Finish those, or fall back on ",
            Option(
                f"a rater with --labels {FINAL},NAME (raters: {raters}).", "a mapper under “Labels for a submission”."
            ),
        )
    notices = []
    if len(sources) > 1:
        shares = [f"{(origins[selection.rows] == index).sum():,} from {name}" for index, name in enumerate(sources)]
        notices.append(f"The labels are a mixture: {', '.join(shares)}.")
    if (silent := selection.mask & (labels == field.no_answer)).any():
        if not options.no_answer_as or (code := field.for_decisions.require(options.no_answer_as)) == NO_ANSWER:
            codes = ", ".join(label.code for label in field.labels)
            raise Refusal(
                f"A submission cannot hold {NO_ANSWER}, the label of {_list(ledger, silent)}. ",
                "Put another in its place ",
                Option(
                    f"with --no-answer-as, {f'one of: {codes}' if codes else 'such as the lowest value'}.",
                    "under “In a submission, replace ‘No answer’ with”.",
                ),
            )
        labels[silent] = field.encode(code)
        notices.append(f"{code} stands for {NO_ANSWER} in {_list(ledger, silent)}, so a scorer's figures may differ.")
    return labels, notices


def _list(ledger: Ledger, mask: Mask, limit: int = 10) -> str:
    responses, rows = ledger.responses, np.flatnonzero(mask)
    columns = (responses.system, responses.condition, responses.repeat, responses.item)
    names = [" ".join(filter(None, (column[row] for column in columns))) for row in rows[:limit].tolist()]
    return f"{count_of(len(rows), 'response')} ({'; '.join(names)}{'; …' if len(rows) > limit else ''})"


def _name_files(keys: list[tuple[str, ...]]) -> list[str]:
    repeats = Counter(key[:2] for key in keys)
    names: list[str] = []
    for key in keys:
        name = "__".join(filter(None, key if repeats[key[:2]] > 1 else key[:2]))
        while name in names:  # the system `a__b`, and the system `a` under the condition `b`
            name += "_"
        names.append(name)
    safe = safe_file_names(names)
    return [safe[name] for name in names]
