import json

import numpy as np
import pytest
from django.core.management import CommandError

from annotation.labels import Ledger
from annotation.models import Decision, Item, Rating, Response
from mapping.mappers import classifier
from mapping.mappers.classifier import FOLDS, TextModel, assign_folds, fit_fold
from mapping.models import Mapper
from scoring.report.methods import describe_mapper
from tests.builders import CODEBOOK, decide, make_round, make_study

CODES = ["home", "visit", "now"]


def fill(study, cases, *, telling):
    """Two responses a case, with one true label. Unless `telling`, only having seen the case can give it."""
    truth = np.random.default_rng(0).integers(3, size=cases)
    items = Item.objects.bulk_create(
        Item(study=study, key=f"i{n}", case=f"c{n // 2}", gold=["home"], turns=[]) for n in range(2 * cases)
    )
    texts = [f"case{n // 2} " + CODES[truth[n // 2]] * telling for n in range(2 * cases)]
    made = Response.objects.bulk_create(
        Response(study=study, item=item, system="alpha", text=text) for item, text in zip(items, texts, strict=True)
    )
    return {response.pk: CODES[truth[n // 2]] for n, response in enumerate(made)}


def code(study, truth, ids):
    Decision.objects.bulk_create(
        Decision(response_id=pk, version=study.version, field="urgency", code=truth[pk]) for pk in ids
    )


def labels_of(study, name):
    return Ledger(study).source(name, study.codebook.primary)


def train_on_everything(fold, folds, texts, labels):
    return TextModel(texts, labels)


def test_it_learns_and_new_labels_take_a_new_version(run, study):
    truth = fill(study, 40, telling=True)
    code(study, truth, list(truth)[:60])
    assert "80 labelled" in run("map-classifier", "trial", "base")
    assert [CODES[label] for label in labels_of(study, "base")] == list(truth.values())
    assert "(0 new" in run("map-classifier", "trial", "base")
    decide(Response.objects.order_by("id").first(), "NO_ANSWER")
    with pytest.raises(CommandError, match=r"other final labels.*--new-version"):
        run("map-classifier", "trial", "base")
    assert "base@2: 80 labelled" in run("map-classifier", "trial", "base", "--new-version")
    assert "final labels (60 of urgency)" in describe_mapper(Ledger(study), Mapper.objects.last().rater)[0]


def test_predictions_keep_to_rules_and_to_where_a_field_applies(run):
    """No emergency has a coded tone, so the classifier never predicts the one that the rule demands."""
    rule = '[[rules]]\nwhen = { urgency = ["now"] }\nthen = { tone = ["alarmed"] }\n'
    tone = '[[fields]]\nkey = "tone"\nlabels = ["calm", "flat", "alarmed"]\nonly = { kind = ["chat"] }\n'
    study = make_study(codebook=CODEBOOK + tone + rule)
    truth = fill(study, 50, telling=True)
    code(study, truth, truth)
    chats = list(truth)[:90]
    Response.objects.filter(pk__in=chats).update(attributes={"kind": "chat"})
    tones = {"home": "calm", "visit": "flat"}
    Decision.objects.bulk_create(
        Decision(response_id=pk, version=study.version, field="tone", code=tones[truth[pk]])
        for pk in chats
        if truth[pk] in tones
    )
    broken = [pk for pk in chats if truth[pk] == "now"]
    assert f"{100 - len(broken)} labelled, {len(broken)} failed" in run("map-classifier", "trial", "base")
    ratings = {rating.response_id: rating for rating in Rating.objects.all()}
    assert all(ratings[pk].values == {"urgency": truth[pk]} for pk in truth if pk not in chats)
    assert all(ratings[pk].values == {"urgency": None, "tone": None} for pk in broken)
    assert "break a rule" in ratings[broken[0]].failure


@pytest.mark.thorough
@pytest.mark.parametrize("leaky", [False, True])
def test_training_labels_flatter_neither_audit_nor_correction(run, study, monkeypatch, leaky):
    """The text says nothing, so an honest classifier is right a third of the time. A leaky one fails both checks."""
    truth = fill(study, 250, telling=False)
    code(study, truth, make_round(study, size=100, seed=1).picks.values_list("response_id", flat=True))
    if leaky:
        monkeypatch.setattr(classifier, "fit_fold", train_on_everything)
    run("map-classifier", "trial", "base")

    def read(statistic, *command):
        return next(row for row in json.loads(run(*command, "--json"))["rows"] if row["statistic"] == statistic)

    agreement = read("agreement", "audit", "trial", "base")
    corrected = read("accuracy", "score", "trial", "--corrected", "--labels", "base")
    assert (agreement["value"] < 0.5) != leaky
    assert (corrected["low"] < np.mean([label == "home" for label in truth.values()]) < corrected["high"]) != leaky


def test_a_prediction_is_the_same_whether_or_not_its_case_was_coded(run, study):
    """This also fails if uncoded cases go to a model trained on everything, as is usual."""
    truth = fill(study, 60, telling=False)
    ids, folds = np.array(list(truth)), assign_folds((f"c{n // 2}" for n in range(120)), 0)
    code(study, truth, ids[folds != 0][:40].tolist())
    run("map-classifier", "trial", "before")
    code(study, dict.fromkeys(truth, "NO_ANSWER"), ids[folds == 0][:-4].tolist())
    run("map-classifier", "trial", "after")
    before, after = labels_of(study, "before"), labels_of(study, "after")
    assert (before == after)[folds == 0].all()
    assert (before != after)[folds != 0].any()


def test_too_few_labels_are_refused(run, study):
    truth = fill(study, 20, telling=True)
    code(study, truth, list(truth)[:29])
    with pytest.raises(CommandError, match=r"needs 30 final labels of urgency in 10 cases.*has 29 in 15"):
        run("map-classifier", "trial", "base")
    code(study, dict.fromkeys(truth, "home"), truth)
    with pytest.raises(CommandError, match="nothing to learn"):
        run("map-classifier", "trial", "base")
    assert not Mapper.objects.exists()


def test_texts_without_words_and_folds_with_one_label_still_train():
    model = fit_fold(0, np.array([0, 1, 2]), ["a", "!", "?"], {"f": np.array([0, 1, 1])})
    assert model.predict(["b"])["f"].tolist() == [1]


@pytest.mark.thorough
@pytest.mark.thorough
def test_a_second_round_stratified_by_the_classifier_leaves_no_bias():
    """Train, draw more by its labels, train again, and correct with the merged sample."""
    rng, size = np.random.default_rng(0), 400
    truth = (rng.random(size) < 0.3).astype(int)
    texts = [f"case{n} word{(y + (rng.random() < 0.25)) % 2}" for n, y in enumerate(truth)]
    folds = assign_folds(map(str, range(size)), 0)

    def predict(drawn, fit):
        predicted = np.zeros(size, int)
        for fold in range(FOLDS):
            model = fit(fold, folds[drawn], [texts[n] for n in np.flatnonzero(drawn)], {"f": truth[drawn]})
            predicted[folds == fold] = model.predict([texts[n] for n in np.flatnonzero(folds == fold)])["f"]
        return predicted

    def measure_error(fit):
        drawn = rng.permutation(size) < 60
        strata = predict(drawn, fit)
        for stratum in (0, 1):
            drawn[rng.permutation(np.flatnonzero((strata == stratum) & ~drawn))[:20]] = True
        guess = predict(drawn, fit)
        changes = [(strata == h).mean() * (truth - guess)[drawn & (strata == h)].mean() for h in np.unique(strata)]
        return guess.mean() + sum(changes) - truth.mean()

    honest = np.array([measure_error(fit_fold) for _ in range(100)])
    leaky = np.array([measure_error(train_on_everything) for _ in range(20)])
    print(f"bias {honest.mean():.4f} ± {honest.std() / 10:.4f}; leaky {leaky.mean():.4f}")
    assert abs(honest.mean()) < 0.015 < abs(leaky.mean())
