import pytest
from django.core.management import CommandError

from annotation.labels import Ledger
from scoring.analyses.audit import audit_mapper
from scoring.analyses.scope import Scope
from scoring.display.table import write_estimate
from scoring.figures.rows import POOLED
from scoring.stats.agreement import COEFFICIENTS
from tests.builders import CODEBOOK, SECOND_FIELD, decide, make_response, make_round, make_study, rate
from tests.scoring.audit.studies import label, make_answers, picked
from tests.scoring.reading import Figures


def said(findings):
    return " ".join(findings)


def test_a_mapper_that_matches_a_large_census_is_supported(study, audit):
    responses = make_answers(study, 120)
    label(responses, "gpt", kind="mapper")
    for coder in ("ann", "bob", "cy"):
        label(responses, coder)
    verdict = audit().verdict
    assert verdict.level == "supported"
    for claim in ("Kappa is at least 0.8", "within 3.1 points", "at most 5 points behind", "3 of 3 coders"):
        assert claim in said(verdict.established)


def test_a_small_flawless_sample_establishes_nothing(study, audit):
    responses = make_answers(study, 12)
    label(responses, "gpt", kind="mapper")
    label(responses, "ann")
    verdict = audit().verdict
    assert (verdict.level, verdict.established) == ("undecided", [])
    assert "not shown, and not ruled out" in said(verdict.not_established)


def test_a_favoured_system_is_named(study, audit):
    responses = make_answers(study, 100)
    label(responses, "gpt", responses[:20], "mapper")
    label(responses, "ann")
    found = audit()
    assert found.verdict.level == "faulty"
    assert "20.0% for alpha against 0.0% for beta" in said(found.verdict.established)
    assert found.confusion("alpha")[0].tolist() == [27, 7, 0, 0]


@pytest.mark.thorough
def test_open_disputes_hold_back_a_verdict_and_bound_each_figure(study, audit, run):
    responses = make_answers(study, 60)
    label(responses, "gpt", kind="mapper")
    label(responses, "ann")
    label(responses, "bob", responses[:30])
    verdict, figures = audit().verdict, Figures(run, "audit", "trial", "gpt")
    assert (verdict.level, verdict.next_steps[0]) == ("undecided", "Adjudicate the 30 open disputes.")
    assert "Kappa is" not in said(verdict.established)
    assert [figures.value(f"agreement{case}") for case in ("", ":worst", ":best")] == [1, 0.75, 1]
    assert figures.value("agreement:worst", "alpha") == 0.5
    assert figures.value("recall:home:worst") == 30 / 50
    assert figures.value("precision:home:worst") == 30 / 40
    assert figures.value("cohen_kappa:worst") == pytest.approx(0.625)
    assert figures.row("cohen_kappa")["open_disputes"] == 30
    assert figures.value("system_gap:best") == 0 < 0.5 < figures.value("system_gap:worst")


def test_a_stratified_sample_is_weighted_and_targeted_labels_stand_apart(study, run):
    responses = make_answers(study, 90, ["alpha"])
    label(responses, "gpt", responses[:9], "mapper")
    drawn = picked(make_round(study, coders=1, per_system=18, mapper="gpt"))
    extra = [response for response in responses[:9] if response not in drawn][:1]
    label(drawn + extra, "ann")
    figures = Figures(run, "audit", "trial", "gpt", "--verify")
    assert figures.count("agreement") == (12, 18)
    assert figures.value("weighted:agreement") == pytest.approx(0.9)
    assert figures.count("targeted:agreement") == (0, 1)


@pytest.mark.thorough
def test_labels_of_unknown_origin_establish_nothing(study, audit):
    responses = make_answers(study, 90, ["alpha"])
    label(responses, "gpt", responses[:30], "mapper")
    label(responses[:45], "ann")
    verdict = audit().verdict
    assert (verdict.level, verdict.established) == ("undecided", [])
    assert "On the coded responses only, kappa is below" in said(verdict.not_established)
    assert "code the 45 remaining responses" in said(verdict.next_steps)


def test_tuning_responses_are_left_out_unless_they_are_all_there_is(study, audit, run):
    responses = make_answers(study, 90, ["alpha"])
    label(responses, "gpt", kind="mapper")
    tuning = picked(make_round(study, "tune", coders=1, size=60, tuning=True))
    label(tuning, "ann")
    verdict = audit().verdict
    assert (verdict.level, verdict.established) == ("undecided", [])
    assert "could not leave out the 60 responses" in verdict.not_established[0]

    label([response for response in responses if response not in tuning], "ann")
    figures = Figures(run, "audit", "trial", "gpt")
    assert figures.count("agreement") == (30, 30)
    assert "leaves out the 60 responses used to tune a mapper (tune)" in figures.warnings


def test_without_final_labels_it_says_what_to_do(study, run):
    label(make_answers(study, 3), "gpt", kind="mapper")
    output = " ".join(run("audit", "trial", "gpt").split())
    assert output.startswith("gpt has not been checked against final labels. Established - Nothing.")
    assert "adjudica sample trial audit" in output
    figures = Figures(run, "audit", "trial", "gpt")
    assert {figures.value(name) for name in ("alpha", "alt_test_advantage", "held_out_coder", "system_gap")} == {None}


@pytest.mark.thorough
def test_two_mappers_are_compared_on_the_responses_that_both_labelled(study, audit, run):
    responses = make_answers(study, 60, ["alpha"])
    label(responses, "ann")
    label(responses, "gpt", responses[:2], "mapper")
    label(responses[:50], "old", responses[1:20], "mapper")
    figures = Figures(run, "audit", "trial", "gpt", "--against", "old")
    assert (figures.count("against:only_mapper"), figures.count("against:only_other")) == ((18, 50), (1, 50))
    assert figures.value("against:difference") == pytest.approx(17 / 50)
    assert "It is worse than gpt" in said(audit("old", against="gpt").verdict.established)
    for arguments, message in ((["gpt", "--against", "gpt"], "with itself"), (["ann"], "is a coder")):
        with pytest.raises(CommandError, match=message):
            run("audit", "trial", *arguments)


def test_several_fields_share_one_table(db, run):
    response = make_response(make_study(codebook=CODEBOOK + SECOND_FIELD))
    rate(response, "ann", {"urgency": "now", "tone": "calm"})
    rate(response, "gpt", {"urgency": "now", "tone": "alarmed"}, "mapper")
    lines = [line.split()[:4] for line in run("audit", "trial", "gpt").splitlines()]
    assert ["urgency", "1", "0", "100.0%"] in lines
    assert ["tone", "1", "0", "0.0%"] in lines
    figures = Figures(run, "audit", "trial", "gpt")
    assert [figures.value("agreement", field=key) for key in ("urgency", "tone")] == [1, 0]


def test_the_permutation_test_alone_can_establish_a_fault_on_few_cases(study, audit):
    responses = make_answers(study, 20)
    label(responses, "gpt", responses[:12], "mapper")
    label(responses, "ann")
    verdict = audit().verdict
    [finding] = verdict.established
    assert finding.startswith("Its error differs between systems")
    assert "Add cases: there are 20, and most findings need 30." in verdict.next_steps


@pytest.mark.sampled(1)
@pytest.mark.parametrize("code", ["home", "NO_ANSWER"])
def test_the_best_case_is_what_deciding_for_the_mapper_gives(study, run, code):
    responses = make_answers(study, 30, ["alpha"])
    label(responses, "gpt", responses[:4], "mapper")
    drawn = picked(make_round(study, per_system=14, mapper="gpt"))
    label(drawn, "ann")
    label(drawn, "bob", drawn[-1:])
    rate(drawn[-1], "gpt", code, "mapper")
    before = Figures(run, "audit", "trial", "gpt")
    decide(drawn[-1], code)
    after = Figures(run, "audit", "trial", "gpt")
    names = [name for name, each in COEFFICIENTS.items() if not each.interval]
    for name in (*names, *(f"weighted:{name}" for name in names)):
        assert before.value(f"{name}:worst") < before.value(f"{name}:best") + 1e-9 or code == "NO_ANSWER"
        assert before.value(f"{name}:best") == pytest.approx(after.value(name))


def test_a_poor_mapper_on_too_few_cases_does_not_get_a_good_ones_headline(study):
    responses = make_answers(study, 21)
    label(responses, "ann")
    label(responses, "bad", [r for r in responses if int(r.item.key) % 4], "mapper")
    label(responses, "good", kind="mapper")
    ledger = Ledger(study)
    bad, good = (audit_mapper(Scope(ledger), name).verdict for name in ("bad", "good"))
    assert (bad.level, good.level) == ("undecided", "undecided")
    assert ("does poorly" in bad.headline, "does poorly" in good.headline) == (True, False)


def test_a_targeted_round_does_not_make_a_good_mapper_look_poor(study):
    responses = make_answers(study, 100)
    label(responses, "gpt", responses[:10], "mapper")
    label(responses, "other", responses[10:20], "mapper")
    label(picked(make_round(study, coders=1, disagreement_of=["gpt", "other"])), "ann")
    assert (
        audit_mapper(Scope(Ledger(study)), "gpt").verdict.headline == "It is not yet shown whether gpt can be trusted."
    )


def test_failures_name_a_gold_whose_code_has_a_slash(db, run):
    study = make_study(codebook=CODEBOOK.replace('"visit"', '"GP/clinic"'))
    response = make_response(study)
    response.item.gold = ["home", "GP/clinic"]
    response.item.save()
    rate(response, "gpt", None, "mapper")
    titles = {row["title"] for row in Figures(run, "audit", study.name, "gpt").rows}
    assert "Mapper failures, gold Self-care or Appointment" in titles


@pytest.mark.thorough
@pytest.mark.parametrize(("errors", "level"), [(0, "supported"), (40, "faulty")])
def test_the_verdict_covers_every_field_that_the_mapper_labels(db, run, errors, level):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD)
    (first, second), responses = study.codebook.fields, make_answers(study, 120, systems=["alpha"])
    for n, response in enumerate(responses):
        values = {first.key: first.codes[n % 3], second.key: second.codes[n % 2]}
        rate(response, "ann", values)
        rate(response, "gpt", values | {second.key: second.codes[(n + (n < errors)) % 2]}, "mapper")
    found = audit_mapper(Scope(Ledger(study)), "gpt")
    assert (found.verdict.level, found.overall.level) == ("supported", level)
    assert run("audit", "trial", "gpt").startswith(found.overall.headline)
    assert (
        f"Needs correcting on 1 of the 2 fields that it labels: {second.key}." in found.overall.established
    ) == bool(errors)


@pytest.mark.thorough
def test_the_verdict_quotes_the_figures_of_its_tables(study, audit):
    responses = make_answers(study, 120)
    label(responses, "gpt", responses[:15], "mapper")
    label(responses[5:], "old", responses[10:40], "mapper")
    sample = picked(make_round(study, coders=3, rule="majority", per_system=50, mapper="gpt"))
    for number, coder in enumerate(("ann", "bob", "cy")):
        label(sample, coder, sample[number::11])
    found = audit(against="old")
    text, lead = (
        said(found.verdict.established + found.verdict.not_established),
        found.results.by_place()[POOLED].under("weighted"),
    )
    rows = [lead[name] for name in ("agreement", "cohen_kappa", "held_out_coder", "held_out_mapper")]
    for row in (*rows, lead.under("against")["mapper"], lead.under("against")["other"]):
        assert row.low is not None and write_estimate(row, row.unit) in text
    assert text.count("weighted by the design") == 3


def test_a_finding_on_few_cases_says_so_in_a_sentence_with_one_colon(study, audit):
    responses = make_answers(study, 12)
    label(responses, "gpt", wrong=responses[2:], kind="mapper")
    label(responses, "ann")
    findings = audit().verdict.not_established
    assert any(text.startswith("On only 12 cases so far, kappa is below 0.8: it matches") for text in findings)
    assert all(text.count(":") <= 1 for text in findings)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("items", "coded", "advice", "then"),
    [
        (150, 0, "a random sample of 100 responses a system: `adjudica sample trial audit --per-system 100 ", 200),
        (20, 0, "the 40 remaining responses: `adjudica sample trial audit --per-system 20 ", 40),
        (150, 12, "a further random sample of 88 responses a system: `adjudica sample trial main --top-up ", 200),
        (150, 60, "a further random sample of 60 responses a system: ", 240),
        (30, 12, "the 36 remaining responses: `adjudica sample trial main --top-up --per-system 18 ", 60),
    ],
)
def test_the_advised_sample_follows_the_studys_size_and_what_is_coded(study, audit, run, items, coded, advice, then):
    responses = make_answers(study, items)
    label(responses, "gpt", wrong=responses[::8], kind="mapper")
    if coded:
        label(picked(make_round(study, coders=1, per_system=coded, seed=3)), "ann")
    [step] = (text for text in audit().verdict.next_steps if text.startswith("Have people code"))
    assert step.startswith(f"Have people code {advice}")
    run(*step.split("`")[1].split()[1:])
    assert len(picked(study.rounds.get())) == then
