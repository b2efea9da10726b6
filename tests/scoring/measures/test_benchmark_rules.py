"""Each figure is what CliniCARE-Bench's own scorer gives for the job, worked out by hand from its rules."""

import json
import shutil

import pytest
from django.core.management import CommandError

from annotation.access import unblind
from annotation.models import Rating, Response
from annotation.studies import find_study, load_codebook
from tests.builders import make_member, rate, sign_in
from tests.trials import AMBIGUITY, write_trial

NO_REPORT = {"score": 0.0, "report_present": 0, "report_chars": 0}
RUBRICS = {"scenario_id": "s1", "ground_truth_label": "NO"}
ALL_MET = {"a": "met", "b": "met"}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def write_bare(job, name, reward=NO_REPORT, **config):
    """A trial whose verifier stopped before it copied anything."""
    put(job / name / "config.json", {"agent": {"name": "rig", "model_name": "alpha"}} | config)
    put(job / name / "verifier/reward.json", reward)
    return job


@pytest.fixture
def job(run, tmp_path):
    """One right trial, which meets every positive criterion."""
    run("create", "audit", "--codebook", "clinicare")
    return write_trial(tmp_path / "repo/jobs/job", "t1__x", grades=ALL_MET)


@pytest.fixture
def score(run):
    def score(labels="rules,judge", system="rig/alpha"):
        run("map-rules", "audit", "rules", "--new-version")
        rows = json.loads(run("score", "audit", "--labels", labels, "--json"))["rows"]
        return {row["statistic"]: row for row in rows if (row["system"], row["group"]) == (system, None)}

    return score


def count(row):
    return row["numerator"], row["denominator"]


def test_a_trial_with_no_report_is_wrong_once_a_table_gives_its_gold(job, run, score, tmp_path):
    told = run("import", "audit", write_bare(job, "t2__x"))
    assert "whose gold is not in the job (1): t2__x. They count as wrong once" in told
    put(tmp_path / "gold.csv", "item,gold\nt2,NO\n")
    run("import", "audit", tmp_path / "gold.csv")
    assert count(score()["accuracy"]) == (1, 2)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("source", ["trial", "other job", "dataset", "task", "absolute", "zip"])
def test_its_gold_is_found_where_the_task_has_it(job, run, score, tmp_path, source):
    repo, files = tmp_path / "repo", [job]
    path = {"task": "bench/tasks/t2", "absolute": str(repo / "bench/tasks/t2")}.get(source)
    write_bare(job, "t2__x", task={"path": path})
    put(repo / "bench/tasks/t2/tests/rubrics.json", RUBRICS)
    put(repo / "bench/stale/t2/tests/rubrics.json", RUBRICS | {"ground_truth_label": "YES"})
    if source in ("trial", "other job"):
        files += [write_trial(job if source == "trial" else tmp_path / "b", "t2__y", gold="NO", model="beta")]
    elif not path:
        put(job / "config.json", {"datasets": [{"path": "bench/tasks"}]})
    if source == "zip":
        files = [shutil.make_archive(tmp_path / "all", "zip", repo)]
        shutil.rmtree(repo)
    run("import", "audit", *dict.fromkeys(files))
    assert Response.objects.get(item__key="t2", system="rig/alpha").item.gold == ["NO"]
    assert count(score()["accuracy"]) == (1, 2)


def test_a_job_of_no_reports_imports(job, run, tmp_path):
    run("import", "audit", write_bare(tmp_path / "b", "t2__x"))
    assert Response.objects.get().failure == "The agent wrote no report."


def test_the_process_score_is_of_trials_with_a_report(job, run, score):
    run("import", "audit", write_trial(job, "t2__x", answer=None))
    rows = score()
    assert [rows["process_score"][key] for key in ("value", "n", "complete")] == [1, 1, True]
    assert (count(rows["accuracy"]), count(rows["trap_adjusted_accuracy"])) == ((1, 2), (1, 1))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(
    ("reward", "cause"),
    [
        ({"score": 0.0, "judge_failed": 1, "judge_launch_failed": 1}, "their verifier failed before it scored them"),
        ({"score": 0.0, "rubrics_load_failed": 1.0}, "their verifier failed before it scored them"),
        ({"rubrics_load_failed": True}, "their verifier failed before it scored them"),
        ("", "their reward file is not valid JSON"),
    ],
)
def test_a_failure_outside_the_agent_is_left_out(job, run, score, tmp_path, whole, reward, cause):
    write_bare(write_trial(job, "t2__x", answer="No") if whole else job, "t2__x", reward)
    assert f"trials left out, as {cause} (1): t2__x." in run("import", "audit", job)
    assert count(score()["accuracy"]) == (1, 1)
    with pytest.raises(CommandError, match=f"No trial in b can be scored, as {cause}"):
        run("import", "audit", write_bare(tmp_path / "b", "t3__x", reward))


def test_a_failed_process_judge_leaves_the_verdict_scored(job, run, score):
    reward = {"report_present": 1, "judge_failed": 1, "judge_launch_failed": 0}
    write_bare(write_trial(job, "t2__x", answer="No"), "t2__x", reward)
    put(job / "t2__x/verifier/process.json", {"error": "RateLimitError"})
    run("import", "audit", job)
    rows = score()
    assert (count(rows["accuracy"]), rows["process_score"]["value"]) == ((1, 2), 1)


def test_an_unscored_trial_that_is_already_stored_is_named(job, run):
    run("import", "audit", write_trial(job, "t2__x"))
    told = run("import", "audit", write_bare(job, "t2__x", {"judge_launch_failed": 1}))
    assert "still count, as an earlier import stored them (1): t2__x. To mend that, undo" in told


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("groups", "error"),
    [
        ([(90, 10, 10), (95, 8, 10)], 0.125),
        ([(0, 1, 1), (10, 0, 1)], 0.45),
        ([(70, 1, 1), (65, 0, 1)], 0.175),
        ([(100, 0, 1), (91, 1, 1)], 0.455),
    ],
)
def test_a_calibration_bin_holds_its_upper_edge(job, run, score, groups, error):
    for percent, right, size in groups:
        for n in range(size):
            write_trial(job, f"c{percent}-{n}__x", answer=f"{'Yes' if n < right else 'No'}\n## Confidence: {percent}%")
    run("import", "audit", job)
    assert score()["calibration_error"]["value"] == pytest.approx(error)


def write_harness(job, import_path):
    write_trial(job, "t1__x")
    put(job / "t1__x/config.json", {"agent": {"name": None, "import_path": import_path, "model_name": "alpha"}})
    return job


@pytest.mark.parametrize("together", [True, False])
def test_harnesses_named_by_import_path_are_two_systems(job, run, tmp_path, together):
    jobs = [write_harness(tmp_path / name, f"rigs.{name}:Rig") for name in ("a", "b")]
    for files in [jobs] if together else [jobs[:1], jobs[1:]]:
        run("import", "audit", *files)
    assert set(Response.objects.values_list("system", "repeat")) == {
        ("rigs.a:Rig/alpha", "1"),
        ("rigs.b:Rig/alpha", "1"),
    }


def test_a_job_stored_under_its_model_alone_is_not_doubled(job, run, tmp_path):
    old = write_harness(tmp_path / "a", "rigs.a:Rig")
    run("import", "audit", old, "--set", "system=alpha")
    shutil.copytree(old / "t1__x", old / "t0__x")
    assert "by their model alone, which stands (1): rigs.a:Rig/alpha." in run("import", "audit", old)
    assert sorted(Response.objects.values_list("item__key", "system")) == [("t0", "alpha"), ("t1", "alpha")]


@pytest.mark.thorough
def test_case_id_names_the_scenario(job, run, score):
    put(job / "t1__x/verifier/rubrics.json", {"case_id": "s1", "ground_truth_label": "YES"})
    run("import", "audit", job)
    response = Response.objects.get()
    assert (response.attributes["scenario_id"], response.item.case) == ("s1", "")
    assert score()["process_score"]["value"] == 1


def test_a_report_with_no_scenario_is_refused(job, run):
    (job / "t1__x/verifier/rubrics.json").unlink()
    with pytest.raises(CommandError, match=r"no scenario_id or case_id\. Copy the trial again, or mend that file"):
        run("import", "audit", job)


def test_justifications_are_the_judges_rationale(job, run, client):
    graded = [{"id": "a", "weight": "+3", "grade": "met", "justification": "It read the chart."}]
    put(job / "t1__x/verifier/process.json", {"graded": [*graded, {"id": "b", "weight": "+2", "grade": "met"}]})
    run("import", "audit", job, "--mapper", "gpt=judge")
    assert list(Rating.objects.values_list("rater__name", "note")) == [("gpt", "s1.a: It read the chart.")]
    assert "read the chart" not in json.dumps(Response.objects.get().attributes)
    rate(Response.objects.get(), "ana", {"s1.a": "not met"})
    unblind(lead := make_member(find_study("audit"), "lee", "lead"))
    sign_in(client, lead)
    asked = {"mapper": "gpt", "field": "s1.a", "final": "not met", "label": "met"}
    assert "It read the chart." in client.get("/studies/audit/results/audit/responses/", asked).text


def test_grades_given_inside_an_older_trial(job, run, score):
    (job / "t1__x/verifier/process.json").unlink()
    grades = [("a", "+4", "pass"), ("b", "+1", "fail"), ("trap", "-1", "Met")]
    graded = [{"id": key, "weight": weight, "grade": grade} for key, weight, grade in grades]
    put(job / "t1__x/verifier/grades_detail.json", {"process_graded": graded})
    run("import", "audit", job)
    rows = score()
    assert (rows["process_score"]["value"], count(rows["trap_gap"])) == (pytest.approx(0.6), (1, 1))


def test_cost_comes_from_the_trajectory_if_the_result_has_none(job, run, score):
    put(write_trial(job, "t2__x", cost=None) / "t2__x/agent/trajectory.json", {"final_metrics": {"total_cost_usd": 4}})
    put(write_trial(job, "t3__x", cost=None) / "t3__x/agent/trajectory.json", '{"steps": [')
    run("import", "audit", job)
    assert score()["cost"]["value"] == 2.5


def test_escalate_accepts_either_indeterminate(job, run, score):
    for n, answer in enumerate(("Indeterminate – insufficient data", "Indeterminate (ambiguous)", "Yes")):
        write_trial(job, f"e{n}__x", gold="ESCALATE", answer=answer)
    run("import", "audit", job)
    assert count(score()["accuracy"]) == (3, 4)


def test_a_spelling_for_escalate_stands(job, run):
    run("import", "audit", write_trial(job, "t2__x", gold="ESCALATE"), "--label", f"escalate={AMBIGUITY}")
    assert Response.objects.get(item__key="t2").item.gold == [AMBIGUITY]


@pytest.mark.thorough
def test_the_verifiers_own_verdicts_on_request(job, run, score):
    write_trial(write_trial(job, "t2__x", gold="NO", answer="No dose was given"), "t3__x", answer="Yes, no delay")
    for name, label in (("t1", "YES"), ("t2", "NO"), ("t3", "")):
        put(job / f"{name}__x/verifier/grades_detail.json", {"agent_label": label})
    run("import", "audit", job)
    assert [rater.name for rater in find_study("audit").raters.all()] == ["judge"]
    run("import", "audit", job, "--mapper", "theirs=verifier")
    assert count(score("theirs,judge")["accuracy"]) == (2, 3)
    verdicts = Rating.objects.filter(rater__name="theirs").order_by("id")
    assert [rating.values["verdict"] for rating in verdicts] == ["YES", "NO", "NO_ANSWER"]


def test_the_verifiers_own_shares_can_be_averaged(run, score, tmp_path):
    measure = '[[measures]]\nkey = "theirs"\nkind = "mean"\nattribute = "policy_file_recall"\n'
    (tmp_path / "book.toml").write_text(load_codebook("clinicare") + measure, encoding="utf-8")
    run("create", "audit", "--codebook", tmp_path / "book.toml")
    for n, reward in enumerate(({"policy_file_recall": 0.5}, {"policy_file_recall": 0}, {})):
        write_bare(write_trial(tmp_path / "job", f"t{n}__x"), f"t{n}__x", reward)
    run("import", "audit", tmp_path / "job")
    assert score()["theirs"]["value"] == 0.25
