"""Figures from a round in which only a random share of the matching labels was coded again."""

import pytest
from django.urls import reverse

from annotation.models import Decision
from tests.annotation.rounds.test_second_looks import code_all
from tests.builders import CODEBOOK, decide, make_member, make_response, make_round, make_study, rate, sign_in
from tests.scoring.reading import Figures

pytestmark = pytest.mark.django_db


@pytest.fixture
def confirmed(study):
    """Two systems of 80 responses, all gold `home`, as the mapper says. The first coder differs from it on 8 of each.

    Of the marked quarter, a second look overturns 3 of alpha's matching labels, which stand for 12.
    """
    responses = [
        make_response(study, f"i{n}", system, gold="home", case=f"c{n // 2}", attributes={"turn": str(n % 2)})
        for system in ("alpha", "beta")
        for n in range(80)
    ]
    for response in responses:
        rate(response, "gpt", "home", "mapper")
        rate(response, "other", "now", "mapper")
    round = make_round(study, confirm=0.25, mapper="gpt", seed=1)
    marked = set(round.picks.filter(marked=True).values_list("response", flat=True))
    differing = [r for own in (responses[:80], responses[80:]) for r in [r for r in own if r.pk not in marked][:8]]
    by_case = {r.item.case: r for r in responses[:80] if r.pk in marked}
    overturned = [r for case, r in by_case.items() if case not in {d.item.case for d in differing}][:3]
    for name in ("ann", "bob"):
        coder = make_member(study, name)
        code(coder, lambda pk, name=name: pk in {r.pk for r in differing + overturned * (name == "bob")})
    return overturned


def code(member, is_urgent):
    code_all(member, lambda pk: {"urgency": "now" if is_urgent(pk) else "home"})


@pytest.fixture
def decided(confirmed):
    for response in confirmed:
        decide(response, "now")
    return confirmed


def test_every_score_from_final_labels_takes_the_second_phase(run, decided):
    scores = Figures(run, "score", "trial", "--differences", "--by-label", "--verify")
    alpha, beta = scores.row("accuracy", "alpha"), scores.row("accuracy", "beta")
    assert (alpha["value"], beta["value"]) == pytest.approx((60 / 80, 72 / 80))
    assert (alpha["n"], alpha["numerator"], alpha["second_looks"], alpha["verified"]) == (80, None, True, True)
    assert scores.value("difference:accuracy:system:beta", "alpha") == pytest.approx(-12 / 80)
    assert scores.row("confusion:home:now", "alpha")["n"] == 80
    assert scores.value("confusion:home:now", "alpha") == pytest.approx(20 / 80)

    corrected = Figures(run, "score", "trial", "--labels", "gpt", "--corrected").row("accuracy", "alpha")
    assert [corrected[f"new_cases_{end}"] for end in ("low", "high")] == pytest.approx([alpha["low"], alpha["high"]])
    assert corrected["low"] < corrected["value"] == pytest.approx(0.75) and corrected["second_looks"]
    assert Figures(run, "score", "trial", "--labels", "other", "--corrected").value("accuracy", "alpha") == 0.75
    for labels in ("final", "gpt"):
        assert Figures(run, "mix", "trial", "--labels", labels).value("share:now") == pytest.approx(28 / 160)


@pytest.mark.thorough
def test_intervals_allow_for_unchecked_labels_as_far_as_they_could_move_a_figure(run, study):
    for number in range(100):
        rate(make_response(study, f"i{number}", gold="home"), "gpt", "now" if number < 5 else "home", "mapper")
    make_round(study, confirm=0.25, mapper="gpt", seed=1)
    urgent = set(study.responses.order_by("id").values_list("pk", flat=True)[:5])
    for name in ("ann", "bob"):
        code(make_member(study, name), urgent.__contains__)
    unchecked = study.rounds.get().picks.filter(response__in=urgent, marked=False).count()
    row = Figures(run, "score", "trial", "--labels", "gpt", "--corrected").row("accuracy", "alpha")
    assert row["high"] == pytest.approx(min(0.95 + unchecked / 100 + 0.005, 1))
    assert row["new_cases_low"] < row["low"] < 0.86


@pytest.mark.thorough
def test_whole_cases_take_it_too(run, study, decided):
    wrong = study.responses.filter(system="alpha", ratings__rater__name="ann", ratings__values__urgency="now")
    lost = len({response.item.case for response in wrong}) + 12
    assert Figures(run, "cases", "trial").value("case_accuracy", "alpha") == pytest.approx(1 - lost / 40)


@pytest.mark.thorough
def test_the_audit_takes_it_for_any_mapper(run, decided):
    audit = Figures(run, "audit", "trial", "gpt", "--against", "other", "--verify")
    own = audit.row("agreement")
    assert (own["value"], own["n"], own["verified"]) == (pytest.approx(132 / 160), 160, True)
    assert audit.value("precision:home") == audit.value("against:mapper") == pytest.approx(132 / 160)
    assert audit.value("against:other") == pytest.approx(28 / 160)
    assert audit.value("system_gap") == pytest.approx(12 / 80)
    beside = Figures(run, "agreement", "trial", "--raters", "gpt,final").row("agreement")
    assert [beside[k] for k in ("value", "low", "high")] == pytest.approx([own[k] for k in ("value", "low", "high")])


@pytest.mark.thorough
def test_an_open_dispute_in_the_marked_share_counts_for_as_many(run, confirmed):
    scores = Figures(run, "score", "trial")
    assert [scores.value(f"accuracy:{case}", "alpha") for case in ("worst", "best")] == pytest.approx([0.75, 0.9])
    corrected = Figures(run, "score", "trial", "--labels", "gpt", "--corrected")
    assert [corrected.value(f"accuracy:{case}", "alpha") for case in ("worst", "best")] == pytest.approx([0.75, 0.9])
    audit = Figures(run, "audit", "trial", "gpt")
    for name in ("agreement", "precision:home"):
        assert [audit.value(f"{name}:{case}") for case in ("worst", "best")] == pytest.approx([132 / 160, 144 / 160])


@pytest.mark.thorough
def test_coders_are_compared_on_the_marked_share_alone(run, decided):
    figures = Figures(run, "agreement", "trial")
    assert figures.count("agreement") == (37, 40)
    assert "leaves out 16 more" in figures.warnings and "unfinished" not in figures.warnings
    assert Figures(run, "agreement", "trial", "--raters", "bob,gpt").count("agreement") == (37, 40)


@pytest.mark.thorough
def test_a_sample_with_overlap_weights_the_double_coded_share(run, study):
    for number in range(120):
        make_response(study, f"i{number}", "alpha" if number < 80 else "beta", gold="home")
    make_round(study, overlap=0.5, per_system=20, seed=1)
    code(make_member(study, "ann"), lambda pk: False)
    beta = set(study.responses.filter(system="beta").values_list("pk", flat=True))
    code(make_member(study, "bob"), lambda pk: pk in beta)
    figures = Figures(run, "agreement", "trial")
    assert figures.count("agreement") == (10, 20)
    assert figures.value("weighted:agreement") == pytest.approx(80 / 120)


@pytest.mark.thorough
@pytest.mark.parametrize("page", ["results", "audit", "corrected", "mix", "cases", "agreement"])
def test_pages_show_such_figures(client, study, decided, page):
    sign_in(client, lead := make_member(study, "lee", "lead"))
    type(lead).objects.filter(pk=lead.pk).update(unblinded_at=study.created_at)
    reply = client.get(reverse(page, args=[study.name]))
    assert reply.status_code == 200
    assert "None" not in reply.text.replace(">None<", "")


@pytest.mark.thorough
def test_a_rubric_takes_it_for_each_criterion(run, db):
    criteria = "".join(
        f'[[criteria]]\nkey = "{key}"\nname = "{key}"\nweight = {w}\n' for key, w in (("a", 1), ("b", 3))
    )
    study = make_study(codebook=f'{CODEBOOK}{criteria}[[measures]]\nkey = "process"\nkind = "rubric_score"\n')
    met = {"urgency": "home", "a": "met", "b": "met"}
    for number in range(40):
        rate(make_response(study, f"i{number}", gold="home"), "gpt", met, "mapper")
    picks = make_round(study, confirm=0.25, mapper="gpt").picks
    overturned, unmet = picks.filter(marked=True).first().response, met | {"b": "not met"}
    code_all(make_member(study, "ann"), lambda pk: met)
    code_all(make_member(study, "bob"), lambda pk: unmet if pk == overturned.pk else met)
    Decision.objects.create(response=overturned, version=study.version, field="b", code="not met")
    figures = Figures(run, "score", "trial")
    assert figures.value("process", "alpha") == pytest.approx(1 - 4 * 0.75 / 40)
    assert figures.value("criteria:mapper:gpt:agreement") == pytest.approx(1 - 4 / 80)
    assert figures.count("criteria:coders:agreement") == (19, 20)
    assert Figures(run, "score", "trial", "--labels", "gpt,final").value("process", "alpha") == 1
