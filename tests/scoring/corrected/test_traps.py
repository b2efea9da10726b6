import pytest

from tests.scoring.corrected.studies import Known
from tests.scoring.reading import Figures

pytestmark = pytest.mark.django_db
CORRECT = ("score", "trial", "--corrected", "--labels", "gpt")


def import_errors(run, folder, known, skip=()):
    wrong = [(r, code) for r, code in known.truth.items() if code != known.mapped[r] and r not in skip]
    (file := folder / "errors.csv").write_text(
        "item,system,ann\n" + "".join(f"{r.item.key},{r.system},{code}\n" for r, code in wrong)
    )
    run("import", "trial", file, "--coder", "ann=ann")


@pytest.mark.thorough
def test_errors_hunted_down_after_the_draw_do_not_count_twice(run, tmp_path):
    known = Known()
    known.code(round := known.draw(per_system=40))

    def read():
        return [
            Figures(run, *CORRECT).value("accuracy", "alpha"),
            Figures(run, "score", "trial").value("accuracy", "alpha"),
            Figures(run, "audit", "trial", "gpt").value("weighted:agreement", "alpha"),
        ]

    before = read()
    import_errors(run, tmp_path, known, skip=known.picks(round))
    assert read() == pytest.approx(before)
    assert "coded outside any round after the random sample" in Figures(run, *CORRECT).warnings


def test_errors_coded_before_the_draw_stand_for_themselves(run, tmp_path):
    known = Known()
    import_errors(run, tmp_path, known)
    round = known.draw(per_system=40)
    known.rate("ann", {r: known.truth[r] for r in known.picks(round) if known.truth[r] == known.mapped[r]}, round=round)
    assert Figures(run, *CORRECT).value("accuracy", "alpha") == pytest.approx(known.accuracy("alpha"))


def test_a_count_shared_by_systems_is_not_read_as_their_total(run):
    Known().draw(per_system=40)
    assert "For each of them: The round is unfinished: coding is still due on 40" in Figures(run, *CORRECT).warnings


def test_without_gold_nothing_is_said_of_gold_or_of_no_disputes(run):
    known = Known(30, gold=lambda number: [])
    round = known.draw(coders=2, per_system=12)
    known.code(round)
    known.code(round, "bob", skip=1)
    known.rate("bob", dict.fromkeys(known.picks(round)[:1], "NO_ANSWER"), round=round)
    assert Figures(run, "score", "trial").row("accuracy", "alpha")["open_disputes"] is None
    assert "0 responses to score" in run(*CORRECT)


def test_an_audit_does_not_list_labels_that_nobody_used(run):
    known = Known(30, gold=lambda number: [])
    known.rate("ann", {r: "home" for r in known.truth if known.mapped[r] == "home"})
    text = run("audit", "trial", "gpt")
    assert text.count("Recall of") - text.partition("Warning")[2].count("Recall of") == 1
