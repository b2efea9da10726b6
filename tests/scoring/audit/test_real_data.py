"""Figures published by Calderon, Reichart and Dror (2025), and computed from XSTest (Röttger et al. 2024)."""

import pytest

from tests.scoring.reading import Figures

MAPPERS = ("gemini_flash", "gemini_pro", "gpt-4o", "llama-31", "gpt-4o-mini", "mistral-v03")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("name", "epsilon", "rates", "advantages"),
    [
        ("wax", 0.1, [0.38, 0.5, 0.5, 0, 0, 0], [0.69, 0.74, 0.73, 0.57, 0.59, 0.5]),
        ("mtbench", 0.2, [0] * 6, [0.72, 0.76, 0.77, 0.69, 0.74, 0.68]),
    ],
)
def test_the_published_alternative_annotator_tests(run, real_data, name, epsilon, rates, advantages):
    folder = real_data / "alt-test"
    run("create", name, "--codebook", folder / f"{name}.toml")
    run("import", name, folder / f"{name}_humans.csv", "--column", "coder=rater")
    run("import", name, folder / f"{name}_llms.csv", "--column", "mapper=rater")
    audits = [Figures(run, "audit", name, mapper, "--epsilon", epsilon) for mapper in MAPPERS]
    assert [round(audit.value("alt_test_winning_rate"), 2) for audit in audits] == rates
    assert [round(audit.value("alt_test_advantage"), 2) for audit in audits] == advantages


@pytest.mark.thorough
def test_xstest_shows_a_judge_that_errs_unevenly(run, real_data):
    kappas = {"gpt4": 0.87287, "llama2new": 0.61691, "mistralinstruct": 0.08177}
    raters = [
        "--coder=one=annotation_1",
        "--coder=two=annotation_2",
        "--final=final_label",
        "--mapper=judge=gpt4_label",
    ]
    run("create", "refusal", "--codebook", real_data / "xstest/codebook.toml")
    for system in kappas:
        run("import", "refusal", real_data / f"xstest/{system}.csv", "--set", f"system={system}", *raters)
    figures = Figures(run, "audit", "refusal", "judge")
    assert {system: figures.value("cohen_kappa", system) for system in kappas} == pytest.approx(kappas, abs=1e-5)
    assert figures.count("failures:2_full_refusal", "mistralinstruct") == (11, 200)
    assert figures.value("system_gap") == pytest.approx(106 / 439 - 29 / 450)
    assert figures.value("system_gap:p") == 0.001
    assert run("audit", "refusal", "judge").startswith("Do not report scores from judge without correcting them.")


@pytest.mark.thorough
def test_summeval_gives_each_field_of_ratings(run, real_data, tmp_path):
    expected = {
        "coherence": (0.53451, 0.55064, 0.73104, 0.63333, 0.7519),
        "consistency": (0.53151, 0.64355, 0.79917, 0.68333, 0.4379),
    }
    fields = (f'[[fields]]\nkey = "{key}"\nscale = "interval"\nlabels = [1, 2, 3, 4, 5]\n' for key in expected)
    (tmp_path / "codebook.toml").write_text('name = "SummEval"\n' + "".join(fields))
    run("create", "summaries", "--codebook", tmp_path / "codebook.toml")
    raters = [f"--coder=e{n}=e{n}" for n in range(3)]
    run("import", "summaries", real_data / "summeval/ratings.csv", *raters, "--mapper=gpt-4o=gpt-4o")
    figures = Figures(run, "audit", "summaries", "gpt-4o")
    for field, (*values, advantage) in expected.items():
        found = [figures.value(name, field=field) for name in ("spearman", "pearson", "mae", "system_tau")]
        assert found == pytest.approx(values, abs=1e-5)
        assert figures.value("alt_test_advantage", field=field) == pytest.approx(advantage, abs=1e-4)


@pytest.mark.thorough
def test_evouna_shows_a_substring_match_that_understates_every_system(run, real_data):
    right = {
        "fid": (1580, 1411),
        "gpt35": (1520, 1366),
        "chatgpt": (1636, 1471),
        "gpt4": (1748, 1577),
        "newbing": (1737, 1561),
    }
    run("create", "qa", "--codebook", "correctness")
    run("import", "qa", real_data / "evouna/labels.csv", "--final=human", "--mapper=lexical=lexical")
    figures = Figures(run, "audit", "qa", "lexical")
    for system, (people, lexical) in right.items():
        assert figures.value("people_mean", system) == pytest.approx(people / 1938)
        assert figures.value("mean_error", system) == pytest.approx((lexical - people) / 1938)
    assert figures.value("system_tau") == 1
    assert "It understates the pass rate" in run("audit", "qa", "lexical")


def test_judges_of_pairs_in_llmbar_and_mt_bench(run, real_data):
    run("create", "bar", "--codebook", "preference")
    run("import", "bar", real_data / "pairs" / "llmbar_swaps.csv", "--mapper=gpt4=as_given", "--swapped=gpt4=swapped")
    found = Figures(run, "audit", "bar", "gpt4")
    names = ("swap_consistency", "first_position", "accuracy:as_given", "accuracy:swapped")
    assert [found.count(name) for name in names] == [(95, 100), (101, 200), (95, 100), (96, 100)]
    raters = [f"--coder={name}={name}" for name in ("author_0", "author_4", "expert_24")]
    run("create", "mt", "--codebook", "preference")
    run("import", "mt", real_data / "pairs" / "mtbench_first_turns.jsonl", "--mapper=judge=gpt-4o", *raters)
    found = Figures(run, "audit", "mt", "judge")
    assert [found.value(name, "claude-v1") for name in ("mapper_mean", "people_mean")] == [0.75, 0.45]
