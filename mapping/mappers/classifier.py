"""The classifier: a baseline that learns from final labels, by cross-fitting.

Every case has a fold, coded or not, and every response is predicted by the model that was trained on the other folds.
So a prediction is the same whatever labels its own case has, or whether it has any. A model trained on everything for
the uncoded responses would break that: a correction would measure one model's errors and subtract them from another's.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from annotation.blinding import find_fields
from annotation.codebook import ChoiceField
from annotation.errors import Refusal
from annotation.labels import Labels, Ledger
from annotation.labels.columns import Mask, Positions
from annotation.text import count_of, hash_json
from mapping.mappers.local import (
    PendingResults,
    draft_local,
    make_checked_result,
    read_texts,
    require_choices,
    run_local,
)
from mapping.mappers.results import MapperResult, check_has_text, list_pending, select_responses
from mapping.mappers.versions import MapperRequest
from mapping.models import Mapper, Run

EDITION = 2
"""Raise it when `TextModel` or the folds would predict differently, so that labels of the two never mix."""
FOLDS = 5
MIN_LABELS, MIN_CASES, MAX_TRAINING = 30, 10, 5_000


@dataclass(frozen=True)
class Training:
    """`folds` covers every response. `labels` line up with `rows`, for each field that has enough."""

    folds: Positions
    rows: Positions
    labels: dict[str, Labels]


def map_classifier(request: MapperRequest, seed: int = 0) -> Run:
    study = request.study
    if not 0 <= seed < 2**63:
        raise Refusal(f"A seed is a whole number from 0 up, not {seed}.")
    fields = require_choices(study.codebook, "A classifier")
    check_has_text(study, request.round_name)
    ledger = Ledger(study)
    training = _gather_training(ledger, fields, seed)
    parameters = {
        "edition": EDITION,
        "seed": seed,
        "folds": FOLDS,
        "scikit-learn": version("scikit-learn"),
        "trained_on": {key: int((labels >= 0).sum()) for key, labels in training.labels.items()},
        "training_hash": _hash_training(ledger, training),
    }

    def find_pending(mapper: Mapper) -> PendingResults:
        pending = ledger.responses.mask_of(list_pending(study, mapper, request.round_name))
        return int(pending.sum()), _predict(ledger, training, pending)

    return run_local(request, draft_local(study, Mapper.Kind.CLASSIFIER, parameters), find_pending)


def _gather_training(ledger: Ledger, fields: list[ChoiceField], seed: int) -> Training:
    responses = ledger.responses
    folds = assign_folds(responses.case.names, seed)[responses.case.codes]
    readable = responses.mask_of(select_responses(ledger.study).values_list("id", flat=True).iterator(10_000))
    finals, used = [ledger.sparse_finals(field) for field in fields], np.zeros(len(responses), bool)
    for own in finals:
        used[own.rows[own.labels >= 0]] = True
    rows = np.flatnonzero(used & readable)
    if len(rows) > MAX_TRAINING:  # bounds memory; those with a label of the first field go first
        order = np.random.default_rng(seed).random(len(rows)) + (ledger.finals(fields[0]).labels[rows] < 0)
        rows = np.sort(rows[np.argsort(order)[:MAX_TRAINING]])
    used, labels = responses.mask_of(responses.ids[rows]), {}
    for field, own in zip(fields, finals, strict=True):
        known = (own.labels >= 0) & used[own.rows]
        cases = responses.case.codes[own.rows[known]]
        if not (shortfall := _find_shortfall(field.key, own.labels[known], cases, folds[own.rows[known]])):
            labels[field.key] = ledger.finals(field).labels[rows]
        elif field is fields[0]:
            raise Refusal(shortfall)
    return Training(folds, rows, labels)


def _find_shortfall(key: str, labels: Labels, cases: Positions, folds: Positions) -> str | None:
    if len(labels) < MIN_LABELS or len(np.unique(cases)) < MIN_CASES:
        return (
            f"A classifier needs {MIN_LABELS} final labels of {key} in {MIN_CASES} cases, on responses with text, and "
            f"the study has {len(labels):,} in {count_of(len(np.unique(cases)), 'case')}. Code more first."
        )
    if len(np.unique(labels)) < 2:
        return f"Every final label of {key} is the same, so a classifier has nothing to learn. Code more first."
    if len(np.unique(folds)) < 2:
        return f"Every case with a final label of {key} fell in one fold. Choose another seed, or code more cases."
    return None


def _hash_training(ledger: Ledger, training: Training) -> str:
    responses = ledger.responses
    columns = (responses.item, responses.system, responses.condition, responses.repeat, responses.case)
    keys = [[column[row] for column in columns] for row in training.rows.tolist()]
    return hash_json([keys, {key: labels.tolist() for key, labels in training.labels.items()}])


def _predict(ledger: Ledger, training: Training, pending: Mask) -> Iterator[MapperResult]:
    study, ids = ledger.study, ledger.responses.ids
    examples = [text for texts in read_texts(study, ids[training.rows].tolist()) for text in texts.values()]
    if len(examples) < len(training.rows):
        raise Refusal("An import was undone while the classifier was reading its responses. Run it again.")
    for fold in np.unique(training.folds[pending]).tolist():
        model = fit_fold(fold, training.folds[training.rows], examples, training.labels)
        reason = f"Predicted by the model of fold {fold + 1}, which was trained on no label of this case."
        for texts in read_texts(study, ids[pending & (training.folds == fold)].tolist()):
            predicted = model.predict(list(texts.values()))
            applying = find_fields(ledger.codebook, list(texts))
            for row, pk in enumerate(texts):
                fields = (ledger.codebook.field(key) for key in applying.get(pk, predicted) if key in predicted)
                values = {field.key: field.decode(predicted[field.key][row]) for field in fields}
                yield make_checked_result(ledger.codebook, pk, values, reason)


def assign_folds(cases: Iterable[str], seed: int) -> Positions:
    """From a case's name alone, so that neither coding nor a later import moves it."""
    hashes = (hashlib.sha256(f"{seed}:{case}".encode()).digest()[:8] for case in cases)
    return np.fromiter((int.from_bytes(each) % FOLDS for each in hashes), np.int64)


@cache
def _find_thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class TextModel:
    """Logistic regression on TF-IDF of words and pairs of words, for each field. A negative label is not trained on."""

    def __init__(self, texts: Sequence[str], labels: Mapping[str, Labels]) -> None:
        from sklearn.dummy import DummyClassifier
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression

        # A text starts with an empty token, so that texts with no word at all still make a vocabulary.
        self._words = TfidfVectorizer(
            token_pattern=r"^|\w+", ngram_range=(1, 2), sublinear_tf=True, max_features=50_000
        )
        features, self._models = self._words.fit_transform(texts), {}
        for key, given in labels.items():
            known = given >= 0
            varied = len(np.unique(given[known])) > 1
            model = LogisticRegression(C=10, max_iter=1000) if varied else DummyClassifier()
            with _find_thread_pools().limit(limits=1):  # threads only slow so small a fit, and can change its rounding
                self._models[key] = model.fit(features[known], given[known])

    def predict(self, texts: Sequence[str]) -> dict[str, Labels]:
        features = self._words.transform(texts)
        return {key: model.predict(features) for key, model in self._models.items()}


def fit_fold(fold: int, folds: Positions, texts: Sequence[str], labels: Mapping[str, Labels]) -> TextModel:
    """The model for that fold's responses. Even its vocabulary comes from the other folds."""
    others = np.flatnonzero(folds != fold)
    return TextModel([texts[row] for row in others.tolist()], {key: given[others] for key, given in labels.items()})
