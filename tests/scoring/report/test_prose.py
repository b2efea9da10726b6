"""Each sentence is true of its study, and only there when what it describes happened."""

import re

import pytest

from adjudica.demo import STUDIES, load_demo
from annotation.access import unblind
from annotation.adjudication.decisions import record_decisions
from annotation.coding.claims import Idle, claim_next
from annotation.models import Rater
from annotation.rounds.design import Draw
from annotation.rounds.sampling import mark_tuning, top_up_round
from annotation.studies import find_study
from scoring.display.table import write_content
from scoring.figures.rows import METHODS
from scoring.report import ReportOptions, build_report, render_report
from scoring.report.sections import BOUNDS
from tests.builders import code_next, make_member, make_response, make_responses, make_round, rate
from tests.fake_llm import FakeLLM
from tests.mapping.tuning import learn, make_pilot
from tests.scoring.corrected.studies import Known


class Read:
    def __init__(self, study, **options):
        self.report = report = build_report(study, ReportOptions(**options))
        self.results, self.methods = " ".join(report.sections[0].paragraphs), " ".join(report.methods)
        self.caution = report.sections[0].caution
        self.text = re.sub("<[^>]*>", " ", render_report(report).partition("<body>")[2])
        self.tables = {
            table.name: [[write_content(cell.content) for cell in line] for line in table.lines]
            for section in report.sections
            for table in section.tables
        }


def read_demo(name, **options):
    load_demo([name])
    return Read(find_study(name), **options)


@pytest.mark.thorough
@pytest.mark.parametrize("name", STUDIES)
def test_a_demo_has_nothing_to_take_out(db, name):
    text = read_demo(name).text
    assert not re.findall(r"adjudica |`|@\d|--\w|What to do|Adjudicate|Do not report| page|bounds|[Pp]rovisional", text)


@pytest.mark.thorough
def test_the_demo_is_about_its_audited_mapper_and_claims_no_more_than_new_cases_show(db):
    read = read_demo("demo")
    assert "keywords" not in read.text and not read.caution
    assert [line[0][0] for line in read.tables["leaderboard"]] == ["alder", "birch", "cedar"]
    assert "included 0 for each of the 3 pairs" in read.results and "more accurate" not in read.results
    assert "does not establish a difference on new cases. Its interval for these items" in read.results
    assert "By system, the estimated change ran from -27.9 to +3.4 points." in read.results
    assert re.search(r"34 labels did the work of \d+ for alder", read.results)
    for words in ("difference estimator", "finite population", "Bonferroni", "stratified", METHODS["score"]):
        assert words in read.methods
    assert METHODS["rare_differences"] in read.methods and "4 of 24 paired differences" in read.results
    assert "17 responses (targeted, not drawn at random)" in read.methods
    assert not re.findall("two-phase|wave|worked example|repeat", read.methods)
    both = Read(find_study("demo"), mappers=["keywords", "simulated_mapper"])
    assert "Table 1 is the leaderboard to publish; the supporting tables for keywords" in both.results
    assert both.tables["leaderboard"] == read.tables["leaderboard"] and "accuracy-keywords" in both.tables


@pytest.mark.thorough
def test_a_judge_is_counted_on_its_criteria_and_uncorrected_scores_are_marked(db):
    read = read_demo("demo-verdicts")
    assert "It labelled 93 of 93 responses on antibiotics.c1" in read.methods
    assert "cannot be relied on" in read.caution and read.caution in read.report.sections[0].tables[0].caption
    assert not re.findall("[Dd]esign-weighted|difference estimator|finite population", read.text)
    assert METHODS["score"] not in read.methods and METHODS["paired"] in read.methods
    assert METHODS["rare_differences"] in read.methods
    rest = re.findall("“(.*?)”", re.search(r"The tables also give (.*?)\.", read.results)[1])
    assert "leave out 6 open disputes" in read.text and "Adjudicate the 6 open disputes." in read.report.remaining
    captions = {table.name: table.caption for section in read.report.sections for table in section.tables}
    assert len(rest) == 5 and all(any(text.startswith(title) for text in captions.values()) for title in rest)
    for key, names in ("process_score", "judge"), ("calibration_error", "rules"), ("trap_gap", "rules and judge"):
        assert f"Labels: {names}, uncorrected" in captions[f"measure-{key}-rules-judge"]


@pytest.mark.thorough
def test_a_study_of_prompts_is_told_in_its_own_terms(db):
    read = read_demo("demo-queries")
    assert not re.findall("[Rr]esponse|[Ss]ystem|[Aa]ccuracy|[Gg]old|default", read.text)
    assert "Shares of task_category, by benchmark" in read.text and METHODS["score"] in read.methods
    assert METHODS["rare_differences"] not in read.methods and "these items" not in read.methods
    assert "most for “Documentation & workflow” (from 28.3% to 15.8%)" in read.results
    assert "rescaled to add up to 100%" in read.methods and "(here, each prompt)" in read.methods


def test_a_system_is_called_better_where_new_cases_show_it(db):
    known = Known(300)
    known.rate("ann", known.truth)
    read = Read(known.study)
    assert "People coded every response" in read.results and "difference estimator" not in read.methods
    assert METHODS["score"] not in read.methods and METHODS["paired"] in read.methods
    assert "No item has the gold label" not in read.text
    assert "beta was more accurate than alpha, with a difference of +20.0 points (95% CI +" in read.results
    assert read.tables["pairs-gpt"][0][3:5] == [("beta is higher", ""), ("-20.0", "exact")]


def test_a_label_that_is_never_gold_is_named(db):
    known = Known(30, gold=lambda number: [["home"], ["home", "visit"]][number % 2])
    assert "No item has the gold label “Emergency”, which holds macro-F1 down" in Read(known.study).text


@pytest.mark.thorough
def test_a_pair_that_the_mapper_ties_says_what_its_interval_shows(db):
    known = Known()
    known.rate("kind", {response: response.item.gold[0] for response in known.truth}, "mapper")
    known.code(known.draw(per_system=110, mapper="kind"))
    read = Read(known.study)
    assert read.tables["pairs-kind"][0][-1][0] == "tied by the mapper; beta is higher"
    assert "The mapper tied alpha and beta" in read.results and "undecided" not in read.text


@pytest.mark.thorough
def test_the_leaderboard_takes_the_best_labels_that_each_system_has(db):
    known = Known()
    assert "was not checked against people’s labels" in Read(known.study).caution
    known.code(known.draw(per_system=40, where={"system": "beta"}))
    read = Read(known.study)
    assert [(line[0][0], line[1][0]) for line in read.tables["leaderboard"]] == [
        ("beta", "gpt, corrected with people’s final labels"),
        ("alpha", "gpt, uncorrected"),
    ]
    assert "The scores of alpha rest on the mapper’s labels alone" in read.text and "pairs-gpt" not in read.tables
    Rater.objects.get(name="gpt").delete()
    read = Read(known.study)
    assert "from people’s final labels, design-weighted" in read.results and not read.caution


def test_people_alone_are_marked_where_they_are_no_random_sample(coded):
    Rater.objects.get(name="gpt").delete()
    coded[0].ratings.all().delete()
    assert "not a finished random sample" in Read(coded[0].study).caution


@pytest.mark.thorough
def test_open_disputes_give_bounds(db):
    known = Known()
    round = known.draw(coders=2, per_system=40)
    known.code(round)
    known.code(round, "bob", skip=2)
    known.rate("bob", dict.fromkeys(known.picks(round)[:2], "NO_ANSWER"), round=round)
    read = Read(known.study)
    alpha = next(row for row in read.tables["accuracy-gpt"] if row[0][0] == "alpha")
    rows = {
        row["statistic"]: row
        for row in read.report.figures["rows"]
        if row["analysis"] == "corrected" and row["system"] == "alpha"
    }
    worst, best, both = rows["accuracy:worst"], rows["accuracy:best"], rows["accuracy"]
    bounds = f"{worst['value']:.1%} to {best['value']:.1%}"
    assert alpha[1][0] == "38" and alpha[4] == (bounds, f"{both['new_cases_low']:.1%} to {both['new_cases_high']:.1%}")
    assert any(bounds in cell for line in read.tables["leaderboard"] for cell in line) and BOUNDS in read.text
    assert re.fullmatch(r"[-+][\d.]+ to [-+][\d.]+", read.tables["pairs-gpt"][0][2][0])
    assert read.tables["pairs-gpt"][0][5][0] == "+30.0" and len(read.tables["audit-bounds-gpt"]) == 4
    assert re.search(r"open disputes are decided, accuracy is from [\d.]+% to [\d.]+% for alpha", read.results)
    assert "points (95% CI, however the open disputes are decided)" in read.results
    assert "That leaves out 2 open disputes" in read.text and "plus any that gpt had not labelled" in read.methods


@pytest.mark.thorough
def test_without_gold_it_gives_the_mix_by_system(db):
    known = Known(30, gold=lambda number: [])
    known.code(known.draw(per_system=12))
    read = Read(known.study)
    assert "stratified by the label that gpt gave" in read.methods and "Shares of urgency, by system" in read.text
    assert "ccuracy" not in read.text


@pytest.mark.thorough
def test_methods_count_one_split_and_number_its_coders_from_1(db):
    known = Known()
    for name in ("idle", "absent"):
        make_member(known.study, name, "coder")
    for name, split in (("ann", "test"), ("bob", "dev"), ("cy", "dev")):
        known.rate(name, {r: code for r, code in known.truth.items() if r.item.split == split})
    read = Read(known.study, split="dev")
    assert [line[0][0] for line in read.tables["coders"]] == ["Coder 1", "Coder 2"]
    for words in ("dev holds 60 responses of 2 systems to 30 items", "2 coders gave 120", "cover 60", "60 of 60"):
        assert words in read.methods
    assert "240" not in read.methods


@pytest.mark.thorough
def test_an_unfinished_sample_is_a_limitation(db):
    known = Known()
    known.code(known.draw(per_system=40), skip=3)
    assert "unfinished, with 3 responses still to code" in Read(known.study).text


@pytest.mark.thorough
def test_a_wave_under_way_is_named_and_gives_no_figure(db):
    known = Known()
    known.code(round := known.draw(per_system=40))
    beta, finished = Read(known.study).tables["leaderboard"][0], set(known.picks(round))
    top_up_round(known.study, round.name, Draw(per_system=20, mapper="gpt", seed=2))
    assert "draws were merged" not in Read(known.study).methods
    known.rate("ann", {r: known.truth[r] for r in known.picks(round)[:-1] if r not in finished}, round=round)
    read = Read(known.study)
    assert "sample was unfinished" not in read.text
    assert "in 2 waves" in read.methods and "was still being coded" in read.methods
    assert beta[:5] in [line[:5] for line in read.tables["leaderboard"]]
    assert not any("provisional" in row["statistic"] for row in read.report.figures["rows"])
    known.rate("ann", {r: known.truth[r] for r in known.picks(round)[-1:] if r not in finished}, round=round)
    methods = Read(known.study).methods
    assert "draws were merged" in methods and "still being coded" not in methods


@pytest.mark.thorough
@pytest.mark.parametrize("kind", ["confirm", "overlap"])
def test_fewer_second_opinions_are_described(db, kind):
    known = Known(48)
    known.draw(coders=2, per_system=20, **{kind: 0.25})
    for member in [make_member(known.study, name, "coder") for name in ("ann", "bob")]:
        while not isinstance(slot := claim_next(member), Idle):
            code_next(member, known.truth[slot.response])
    methods = Read(known.study).methods
    assert ("differed from the mapper “gpt” or if it was in a share of 25%" in methods) == (kind == "confirm")
    assert (METHODS["second_looks"] in methods) == (kind == "confirm")
    assert ("2 independent ratings of a random 25%" in methods) == (kind == "overlap")


def test_repeats_are_counted(study):
    for repeat in "123":
        rate(make_response(study, gold="home", repeat=repeat), "gpt", "home", "mapper")
    assert "answered an item up to 3 times" in Read(study).methods


@pytest.mark.thorough
def test_worked_examples_are_described(study, run):
    handles = make_pilot(study)
    with FakeLLM() as llm:
        llm.reply = learn
        command = ("map", "trial", "gpt", "--model", "m", "--base-url", llm.url)
        run(*command)
        run(*command, "--examples", handles["lips-1"], "--new-version")
    taught, first = Read(study, mappers=["gpt"]), Read(study, mappers=["gpt@1"])
    assert "“gpt” (version 2) was m" in taught.methods and "1 worked example (few-shot)" in taught.methods
    assert "over 5 responses" in taught.text and "over 6 responses" in first.text
    assert "worked example" not in first.methods


@pytest.mark.thorough
def test_collapsed_strata_are_described(db):
    known = Known(48)
    known.code(known.draw(per_system=16))
    assert "collapsed" not in Read(known.study).methods
    # The same seed draws the start of the same order.
    mark_tuning(known.draw("pilot", per_system=12))
    assert "collapsed with the nearest" in Read(known.study).methods


@pytest.mark.thorough
def test_methods_say_what_happened(study, run):
    responses = make_responses(study, 2)
    make_round(study)
    lead, coder = make_member(study, "lead", "lead"), make_member(study, "coder")
    first = code_next(lead, "home").response
    code_next(coder, "now")
    unblind(lead)
    code_next(lead, "home")
    record_decisions(lead, f"{first.handle:016x}", {"urgency": "now"}, {})
    with FakeLLM() as llm:
        run("map", "trial", "gpt", "--model", "m-1", "--base-url", llm.url)
    report = build_report(study, ReportOptions())
    assert "1 rating given by a lead after seeing" in report.paragraph
    assert render_report(report).count("1 decision came from a lead who had seen") == 2  # and under Limitations
    methods = " ".join(report.methods)
    for words in (
        "2 coders gave 2 ratings",
        "1 rating given by a lead after seeing",
        "1 concerned a response that the adjudicator had coded, and 1 came from a lead",
        "m-1 at 127.0.0.1",
        responses[0].calls.get().mapper.hash[:12],
    ):
        assert words in methods
    assert "imported" not in methods
