"""Rounds that ask for a second coder only on some responses."""

import random
from collections import Counter

import numpy as np
import pytest

from annotation.adjudication.decisions import open_dispute, record_decisions
from annotation.adjudication.queue import Queue, Shelf
from annotation.coding.answers import Answer, skip_assignment
from annotation.coding.claims import Idle, claim_next
from annotation.errors import Refusal
from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions
from annotation.importing.undoing import undo_import
from annotation.labels import MISSING, Ledger, State
from annotation.models import Assignment, Pick, Rater, Study
from annotation.rounds.checks import read_checks
from annotation.rounds.design import Draw
from annotation.rounds.progress import measure_rounds
from annotation.rounds.sampling import RoundOptions, preview_round, remove_round, top_up_round
from annotation.rounds.shares import parse_share
from annotation.rounds.slots import stage_slots
from annotation.rounds.weights import read_sample
from annotation.tables import write_table
from annotation.versions import revise_codebook
from annotation.workbooks.download import make_workbook
from scoring.archive import hash_study, restore_archive, write_archive
from tests.builders import (
    CODEBOOK,
    SECOND_FIELD,
    api_client,
    make_member,
    make_responses,
    make_round,
    make_study,
    rate,
    save_answer,
    sign_in,
)

HOME = {"urgency": "home"}


def map_all(study, items=20, systems=("alpha",), code="home"):
    responses = make_responses(study, items, systems)
    for response in responses:
        rate(response, "gpt", code, "mapper")
    return responses


def confirm(study, name="main", share=0.25, **options):
    return make_round(study, name, confirm=share, mapper="gpt", **options)


def code_all(member, answer=lambda pk: HOME, most=10**6):
    """Gives the keys by response, in the order served."""
    keys = {}
    while len(keys) < most and not isinstance(slot := claim_next(member), Idle):
        save_answer(member, slot.key, Answer(answer(slot.response_id)))
        keys[slot.response_id] = slot.key
    return keys


def marked(round):
    return set(round.picks.filter(marked=True).values_list("response", flat=True))


def unmarked(round):
    return list(round.picks.filter(marked=False).order_by("id").values_list("response", flat=True))


def offered(study):
    slots = Assignment.objects.filter(round__study=study, coder=None).exclude(stage="reserve")
    return Counter(slots.values_list("response", flat=True))


def read(study, pk):
    """Its state, its chance of a second look, and whether it stays out of agreement."""
    ledger = Ledger(study)
    row, checks = ledger.responses.ids.tolist().index(pk), read_checks(ledger, ledger.codebook.primary)
    assert (checks.first[row] == MISSING) == (checks.chance[row] == 1)
    return State(ledger.finals(ledger.codebook.primary).states[row]), checks.chance[row], checks.selected[row]


def load(study, tmp_path, labels, **options):
    """`labels` holds codes by response id, for the column `x`."""
    path = tmp_path / f"{study.imports.count()}.csv"
    rows = [[study.responses.get(pk=pk).item.key, "alpha", code] for pk, code in labels.items()]
    write_table(path, ["item", "system", "x"], rows)
    import_files(study, [path], ImportOptions(**options))
    return study.imports.latest("id").pk


@pytest.fixture
def team(study):
    return [make_member(study, name) for name in ("ana", "ben", "cy")]


def test_a_second_coder_gets_what_differed_what_the_mapper_lacks_and_the_marked_share(study, team):
    failed = rate(map_all(study)[0], "gpt", None, "mapper").response_id
    round = confirm(study)
    *_, agreed, disputed, lone = unmarked(round)
    assert len(code_all(team[0], lambda pk: {"urgency": "now"} if pk in (agreed, disputed) else HOME)) == 20
    second = code_all(team[1], lambda pk: {"urgency": "now"} if pk == agreed else HOME)
    assert len(marked(round)) == 5 and set(second) == marked(round) | {failed, agreed, disputed}
    assert claim_next(team[2]) == Idle.FINISHED
    assert read(study, lone) == (State.SINGLE_CODER, 0.25, True)
    assert read(study, agreed) == (State.UNANIMOUS, 1, True)
    assert read(study, disputed) == (State.DISPUTED, 1, True)
    assert read(study, max(marked(round))) == (State.UNANIMOUS, 0.25, False)
    assert read(study, failed)[1] == 1
    (progress,) = measure_rounds(Ledger(study))
    assert (progress.ratings, progress.asked, progress.waiting) == (20 + len(second), 20 + len(second), 0)


def test_a_difference_in_any_field_asks_for_all_the_rounds_coders(db):
    study, calm = make_study(codebook=CODEBOOK + SECOND_FIELD), HOME | {"tone": "calm"}
    map_all(study, code=calm)
    odd = unmarked(round := confirm(study, coders=3))[0]
    code_all(make_member(study, "ana"), lambda pk: calm | {"tone": "alarmed"} if pk == odd else calm)
    assert offered(study) == dict.fromkeys({odd, *marked(round)}, 2)


def test_a_field_that_is_not_the_mappers_job_calls_for_no_second_coder(db):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD)
    map_all(study)
    round = confirm(study)
    code_all(make_member(study, "ana"), lambda pk: HOME | {"tone": "calm"})
    assert set(offered(study)) == marked(round)


def test_an_overlap_round_codes_only_its_share_again(study, team):
    make_responses(study, 20)
    round = make_round(study, coders=3, overlap=0.2)
    assert [len(code_all(member)) for member in team] == [20, 4, 4]
    assert read(study, unmarked(round)[0]) == (State.SINGLE_CODER, 1, False)
    checks = read_checks(Ledger(study), study.codebook.primary)
    assert checks.marked.sum() == 4 and set(checks.share) == {0.2}


@pytest.mark.thorough
@pytest.mark.parametrize(("share", "chance"), [(0.3, 0.3), (0.01, 1 / 8)])
def test_every_response_has_the_recorded_chance_and_a_small_round_marks_one(study, share, chance):
    map_all(study, 4, ("alpha", "beta"))
    counts, options = np.zeros(8), RoundOptions(confirm=share)
    for seed in range(300):
        drawn = preview_round(study, "main", Draw(mapper="gpt", seed=seed), options)
        assert drawn.marked.any()
        counts[drawn.rows] += drawn.marked
    assert counts / 300 == pytest.approx(chance, abs=0.08)
    round = confirm(study, share=share, seed=299)
    assert marked(round) == set(drawn.ids[drawn.marked])
    assert set(round.picks.values_list("chance", flat=True)) == {chance}


def test_each_system_gets_its_share(study):
    map_all(study, 8, ("alpha", "beta", "gamma"))
    systems = confirm(study).picks.filter(marked=True).values_list("response__system", flat=True)
    assert Counter(systems) == {"alpha": 2, "beta": 2, "gamma": 2}


def test_a_top_up_marks_its_own_share_and_keeps_to_the_pinned_version(study):
    responses = map_all(study, 40)
    before = marked(round := confirm(study, size=12))
    newer = Rater.objects.create(study=study, name="gpt", version=2, kind="mapper")
    for response in responses:
        response.ratings.create(rater=newer, version=study.version, values={"urgency": "now"})
    with pytest.raises(Refusal, match="main confirms gpt@1, and a top-up keeps"):
        top_up_round(study, "main", Draw(size=8, mapper="gpt"))
    top_up_round(study, "main", Draw(size=8))
    assert len(marked(round) - before) == 2 and round.mapper == "gpt@1"
    assert [pick.mapped for pick in round.picks.all()] == [HOME] * 20


def test_a_revision_calls_a_second_coder_and_sends_them_away_but_loses_no_label(study, team):
    map_all(study, 4)
    pk = unmarked(confirm(study))[0]
    ana, ben, _ = team
    key = code_all(ana)[pk]
    code_all(ben)
    for code, waiting, state in (("now", 1, State.WAITING), ("home", 0, State.SINGLE_CODER), ("now", 1, State.WAITING)):
        save_answer(ana, key, Answer({"urgency": code}))
        assert (offered(study)[pk], read(study, pk)[0]) == (waiting, state)
    held = claim_next(ben)
    save_answer(ana, key, Answer(HOME))
    assert save_answer(ben, held.key, Answer({"urgency": "visit"})).rating.standing == "independent"
    assert read(study, pk) == (State.DISPUTED, 1, True)


def test_the_first_coder_stays_first_after_revising(study, team):
    map_all(study, 4)
    (pk,) = marked(confirm(study))
    key = code_all(team[0])[pk]
    code_all(team[1], lambda pk: {"urgency": "now"})
    save_answer(team[0], key, Answer(HOME, note="on reflection"))
    assert read(study, pk) == (State.DISPUTED, 0.25, False)


def test_a_withdrawn_first_answer_leaves_one_slot_and_a_stranded_response_is_adjudicated(study):
    map_all(study, 4)
    ana, ben, judge = make_member(study, "ana"), make_member(study, "ben"), make_member(study, "jo", "adjudicator")
    pk = unmarked(confirm(study))[0]
    skip_assignment(ana, code_all(ana, lambda pk: {"urgency": "now"})[pk], "I know this one")
    assert offered(study)[pk] == 1
    code_all(ben, lambda pk: {"urgency": "now"})
    assert read(study, pk)[0] == State.DISPUTED
    record_decisions(judge, f"{study.responses.get(pk=pk).handle:016x}", HOME, {})
    assert read(study, pk) == (State.DECISION, 1, True)


def test_rounds_share_slots_and_removing_one_leaves_the_other_whole(study, team):
    map_all(study)
    round = confirm(study)
    double = make_round(study, "double", coders=2)
    assert set(offered(study).values()) == {2}
    remove_round(double)
    assert set(offered(study).values()) == {1}
    make_round(study, "double", coders=2)
    assert [len(code_all(member)) for member in team] == [20, 20, 0]
    assert read(study, unmarked(round)[0]) == (State.UNANIMOUS, 1, False)


@pytest.mark.parametrize("removed", ["single", "main"])
def test_a_confirm_round_and_an_earlier_one_each_outlive_the_other(study, team, removed):
    map_all(study)
    make_round(study, "single", coders=1)
    confirm(study)
    remove_round(study.rounds.get(name=removed))
    assert [len(code_all(member)) for member in team] == [20, 5 if removed == "single" else 0, 0]


def test_two_confirm_rounds_with_one_seed_mark_independently(study, team):
    map_all(study, 40)
    both = marked(confirm(study, "a", 0.5, seed=1)) | marked(confirm(study, "b", 0.5, seed=1))
    assert len(code_all(team[0])) == 40 and set(code_all(team[1])) == both and len(both) > 20
    assert read(study, min(both))[1] == 0.75


@pytest.mark.sampled(1)
@pytest.mark.parametrize("options", [{"round": "main"}, {}])
def test_imported_first_ratings_call_second_coders_until_they_are_undone(study, tmp_path, options):
    ids = [response.pk for response in map_all(study)]
    odd = unmarked(round := confirm(study))[0]
    number = load(study, tmp_path, dict.fromkeys(ids, "home") | {odd: "now"}, coders={"ana": "x"}, **options)
    assert offered(study) == dict.fromkeys({odd, *marked(round)}, 1)
    undo_import(study, number)
    assert offered(study) == dict.fromkeys(ids, 1)


@pytest.mark.thorough
@pytest.mark.parametrize("options", [{"coders": {"dee": "x"}, "round": "main"}, {"final": "x"}])
def test_an_import_that_looks_again_at_everything_leaves_nothing_to_chance(study, team, tmp_path, options):
    ids = [response.pk for response in map_all(study)]
    share = marked(confirm(study))
    code_all(team[0])
    number = load(study, tmp_path, dict.fromkeys(share, "now"), **options)
    assert {read(study, pk)[1] for pk in ids} == {0.25}
    undo_import(study, number)
    load(study, tmp_path, dict.fromkeys(ids, "now"), **options)
    assert {read(study, pk)[1] for pk in ids} == {1}


@pytest.mark.thorough
def test_the_design_outlives_a_mapper_that_is_undone_or_labels_again(study, team, tmp_path):
    responses = make_responses(study, 24)
    number = load(study, tmp_path, {response.pk: "home" for response in responses}, mappers={"gpt": "x"})
    round = confirm(study, size=20)
    undo_import(study, number)
    with pytest.raises(Refusal, match="gpt@1, whose labels are gone"):
        top_up_round(study, "main", Draw(size=4))
    for response in responses:
        rate(response, "gpt", "now", "mapper")
    code_all(team[0])
    assert set(offered(study)) == marked(round)


def test_under_other_labels_the_mapper_has_none_so_everything_is_coded_twice(study, team):
    ids = [response.pk for response in map_all(study, 8)]
    round = confirm(study)
    code_all(team[0])
    revise_codebook(study, CODEBOOK.replace('"visit"', '"see"'))
    assert offered(study) == dict.fromkeys(ids, 1)
    team[2].study = Study.objects.get(pk=study.pk)
    (recoded,) = code_all(team[2], most=1)
    assert offered(study) == dict.fromkeys(ids, 1) and read(study, recoded)[:2] == (State.WAITING, 1)
    revise_codebook(study, CODEBOOK)
    assert set(offered(study)) == marked(round)


@pytest.mark.thorough
def test_a_save_stages_slots_just_as_the_ledger_would(study, team):
    map_all(study, 12)
    confirm(study, coders=3, size=9, seed=1)
    make_round(study, "some", overlap=0.5, size=4, seed=2)
    chance, keys = random.Random(1), []
    for _ in range(80):
        member, answer = chance.choice(team), Answer({"urgency": chance.choice(["home", "home", "now"])})
        if chance.random() < 0.6 and not isinstance(slot := claim_next(member), Idle):
            keys.append((member, slot.key))
        elif keys and chance.random() < 0.2:
            skip_assignment(*chance.choice(keys), "no")
        elif keys:
            save_answer(*chance.choice(keys[-4:]), answer)
        before = offered(study)
        stage_slots(study)
        assert offered(study) == before


@pytest.mark.thorough
def test_second_looks_are_mixed_among_first_ones_which_keep_the_recorded_order(study, team):
    map_all(study, 120)
    round = confirm(study, share=0.5)
    order = list(dict.fromkeys(round.assignments.order_by("id").values_list("response", flat=True)))
    early = code_all(team[0], most=70)
    served = list(code_all(team[1], most=30))
    firsts = [pk for pk in served if pk not in early]
    assert [*early, *firsts] == order[: 70 + len(firsts)] and 3 <= len(firsts) <= 27


@pytest.mark.thorough
def test_a_workbook_mixes_them_too_and_holds_nothing_in_reserve(study, team):
    map_all(study, 120)
    round = confirm(study, share=0.5)
    early = set(code_all(team[0], most=70))
    held = round.assignments.filter(coder=team[1].rater).values_list("response", flat=True)
    make_workbook(team[1], 30)
    assert 3 <= len(early & set(held.all())) <= 27
    assert make_workbook(team[1], 200).count == 50 + len(early & marked(round))


@pytest.mark.thorough
def test_a_coder_is_sent_the_same_whether_or_not_anyone_matched_the_mapper(db):
    def watch(name, mapped):
        map_all(study := make_study(name), 12, code=mapped)
        confirm(study)
        code_all(make_member(study, "ben"), most=4)
        client = api_client(make_member(study, "ana"))
        work, seen = client.post(f"/api/v1/studies/{name}/next/").json(), []
        for _ in range(7):
            body = {"values": HOME, "next": True, "progress": True, "seconds": 9}
            reply = client.put(f"/api/v1/assignments/{work['assignment']}/", body, format="json").json()
            work = reply["next"]
            varying = dict.fromkeys(("response", "response_html"))
            seen.append(reply | {"assignment": 0, "next": work | varying | {"assignment": len(work["assignment"])}})
        return seen

    assert watch("matching", "home") == watch("differing", "now")


@pytest.mark.thorough
def test_an_adjudicator_cannot_read_the_mappers_label_off_a_single_coder(study, team):
    map_all(study, 8)
    round, judge = confirm(study), make_member(study, "jo", "adjudicator")
    disputed, waiting, lone, *_ = unmarked(round)
    keys = code_all(team[0], lambda pk: {"urgency": "now"} if pk == disputed else HOME)
    code_all(team[1])
    save_answer(team[0], keys[waiting], Answer({"urgency": "now"}))
    lead = make_member(study, "lee", "lead")
    lead.unblinded_at = lead.joined_at
    handles = {response.pk: f"{response.handle:016x}" for response in study.responses.all()}
    record_decisions(lead, handles[lone], HOME, {})
    assert [Queue(Ledger(study), judge).count(shelf) for shelf in Shelf] == [1, 0, 0, 0]
    for pk in handles.keys() - {disputed}:
        with pytest.raises(Refusal, match="is not in dispute"):
            open_dispute(judge, handles[pk])


@pytest.mark.parametrize("page", ["rounds/", "rounds/main/"])
def test_round_pages_do_not_tell_a_blind_lead_whether_they_matched(study, client, page):
    map_all(study, 8)
    confirm(study, share=0.01)
    lead = make_member(study, "lee", "lead")
    keys = code_all(lead, most=2)
    sign_in(client, lead)

    def show():
        return [line for line in client.get(f"/studies/trial/{page}").text.splitlines() if "csrf" not in line]

    before = show()
    for key in keys.values():
        save_answer(lead, key, Answer({"urgency": "now"}))
    assert show() == before and "2 of 8 responses have a first rating" in "".join(before)


@pytest.mark.parametrize("text", ["0.07", " .07", "7%", "7 %", "0,07"])
def test_a_share_is_read_as_people_type_it(text):
    assert parse_share(text) == 0.07


@pytest.mark.sampled(8)
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        *((f"--overlap={bad}", "such as 0.25 or 25%") for bad in ("0", "25", "-0.1", "101%", "nan", "inf", "half", "")),
        ("--confirm 0 --mapper gpt", "above 0"),
        ("--confirm 0.2", "Name it with --mapper"),
        ("--confirm 0.2 --overlap 0.2 --mapper gpt", "Choose one of the two"),
        ("--overlap 0.2 --practice", "practice round"),
        ("--confirm 0.2 --mapper gpt --coders 1", "--coders 2 or more"),
        ("--overlap 0.2 --top-up", "Leave out --overlap"),
    ],
)
def test_bad_terms_are_refused(study, run, arguments, words):
    map_all(study, 4)
    with pytest.raises(Exception, match=words):
        run("sample", "trial", "main", "--all", *arguments.split())
    assert not study.rounds.exists()


@pytest.mark.thorough
def test_the_command_the_form_and_the_api_draw_one(study, run, client):
    map_all(study)
    said = run("sample", "trial", "a", "--all", "--confirm", "25%", "--mapper", "gpt")
    assert "for 1 coder each, and 2 where the first differs from gpt@1 and on a random 25%." in said
    lead = make_member(study, "lee", "lead")
    form = {"name": "b", "use": "coding", "amount": "all", "coders": 2, "rule": "unanimity", "share": "10%"}
    assert "say what the random share is for" in sign_in(client, lead).post("/studies/trial/rounds/", form).text
    page = client.post("/studies/trial/rounds/", form | {"second": "overlap"}, follow=True).text
    assert "1 coder each, and 2 on a random 10% (2 marked)" in page
    api, body = api_client(lead), {"name": "c", "all": True, "mapper": "gpt"}
    assert api.post("/api/v1/studies/trial/rounds/", body | {"confirm": True}, format="json").status_code == 400
    reply = api.post("/api/v1/studies/trial/rounds/", body | {"confirm": 0.5}, format="json").json()
    assert [reply[key] for key in ("confirm", "overlap", "mapper", "marked", "asked")] == [0.5, None, "gpt@1", 10, 30]


@pytest.mark.thorough
def test_an_archive_keeps_the_design_and_its_hash_covers_the_marks(study, team, tmp_path):
    map_all(study)
    round = confirm(study)
    code_all(team[0], most=10)
    with (tmp_path / "trial.adjudica").open("wb") as file:
        digest = write_archive(study, file)
    copy = restore_archive(tmp_path / "trial.adjudica", "copy").study
    checks = [vars(read_checks(Ledger(each), each.codebook.primary)) for each in (study, copy)]
    np.testing.assert_equal(*checks)
    assert offered(copy).total() == offered(study).total()
    Pick.objects.filter(round=round).update(marked=False)
    assert hash_study(study) != digest


def test_a_random_round_neither_draws_nor_counts_what_a_mapper_was_tuned_on(study, team):
    map_all(study, 30)
    tuned = make_round(study, "tune", coders=1, size=20, tuning=True).picks.values_list("response", flat=True)
    round = make_round(study, coders=1, size=6, mapper="gpt")
    assert not round.picks.filter(response__in=tuned) and round.strata.get().size == 10
    code_all(team[0])
    assert read_sample(Ledger(study), study.codebook.primary).drawn.sum() == 6
