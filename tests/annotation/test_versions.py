import pytest
from django.core.management import CommandError

from annotation.codebook import parse_codebook
from annotation.codebook.changes import list_changes
from annotation.coding.answers import find_claim, skip_assignment
from annotation.coding.claims import Idle, claim_next
from annotation.errors import Refusal
from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions
from annotation.labels import Ledger, State
from annotation.labels.ratings import is_whole
from annotation.models import Assignment, Member, Pick, Rating, Release, Study
from annotation.versions import check_revision, find_version, revise_codebook
from tests.builders import (
    CODEBOOK,
    SECOND_FIELD,
    code_next,
    decide,
    make_member,
    make_responses,
    make_round,
    make_study,
    rate,
)

ADDED = CODEBOOK.replace('  { code = "now"', '  { code = "today" },\n  { code = "now"')
ADDED_TWICE = ADDED.replace('  { code = "home"', '  { code = "none" },\n  { code = "home"')
RECODED = CODEBOOK.replace('"visit"', '"clinic"')


@pytest.fixture
def coded(study):
    make_responses(study, 1)
    make_round(study, coders=1)
    code_next(make_member(study, "a"), "visit")
    return study


def revise(study, source):
    """The coder's next assignment, and the state of each field."""
    revise_codebook(study, source)
    member = Member.objects.get()
    ledger = Ledger(member.study)
    return claim_next(member), [State(ledger.finals(field).states[0]) for field in ledger.codebook.fields]


def test_rewording_keeps_ratings_in_use(coded):
    assert revise(coded, CODEBOOK.replace("Appointment", "See someone")) == (Idle.FINISHED, [State.SINGLE_CODER])


def test_new_codes_send_responses_back_and_keep_the_old_ratings(coded):
    slot, states = revise(coded, RECODED)
    assert slot.key and states == [State.WAITING]
    assert Rating.objects.get().values == {"urgency": "visit"}


def test_going_back_to_the_old_codes_fills_the_slots_again(coded):
    revise_codebook(coded, RECODED)
    assert revise(coded, CODEBOOK)[1] == [State.SINGLE_CODER]
    assert claim_next(make_member(Member.objects.get().study, "b")) == Idle.FINISHED


def test_a_new_field_waits_for_coders(coded):
    assert revise(coded, CODEBOOK + SECOND_FIELD)[1] == [State.SINGLE_CODER, State.WAITING]


def test_gold_must_survive(coded, run, tmp_path):
    renamed = CODEBOOK.replace('"home"', '"stay"')
    with pytest.raises(Refusal, match="Gold uses home"):
        revise_codebook(coded, renamed)
    (tmp_path / "c.toml").write_text(renamed.replace('definition = "No visit."', 'aliases = ["home"]'))
    assert "Saved version 2" in run("codebook", "trial", "--set", tmp_path / "c.toml")
    ledger = Ledger(coded)
    gold = ledger.responses.read_gold(ledger.codebook.primary)
    assert gold.sets[gold.codes].tolist() == [[True, False, False]]


def fresh():
    return Study.objects.get()


def member(name="a"):
    return Member.objects.get(user__username=name)


def restore(number):
    return revise_codebook(fresh(), find_version(fresh(), number))


def list_finals(**options):
    ledger = Ledger(fresh(), **options)
    field = ledger.codebook.primary
    return [field.outcomes[label] if label >= 0 else None for label in ledger.finals(field).labels]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (ADDED, "Added the label “today” to urgency. The scale is now home < visit < today < now."),
        (CODEBOOK + SECOND_FIELD, "Added the field tone."),
        (CODEBOOK.replace("Appointment", "GP"), "Renamed the label “visit” of urgency from “Appointment” to “GP”."),
        (CODEBOOK.replace("No visit.", "Stay in."), "Reworded the definition of the label “home” of urgency."),
        (CODEBOOK.replace('"ordinal"', '"nominal"'), "The scale of urgency is now nominal, in place of ordinal."),
        (CODEBOOK.replace("next step", "main step"), "Reworded the instructions."),
        (CODEBOOK.replace('["home", "visit"]', '["home"]'), "Changed the rate missed."),
        (CODEBOOK.replace('key = "urgency"', 'key = "urgency"\nname = "When?"'), "Changed the question of urgency."),
    ],
)
def test_a_change_is_put_in_words(source, words):
    assert [change.words for change in list_changes(parse_codebook(CODEBOOK), parse_codebook(source))] == [words]


def test_moved_labels_and_rules_are_put_in_words():
    rule = '[[rules]]\nwhen = { urgency = "now" }\nthen = { tone = "alarmed" }\n'
    moved = SECOND_FIELD.replace('"calm", "alarmed"', '"alarmed", "calm"')
    changes = list_changes(parse_codebook(CODEBOOK + SECOND_FIELD), parse_codebook(CODEBOOK + moved + rule))
    assert changes[0].words == "Moved labels of tone: calm, alarmed is now alarmed, calm."
    assert [change.words[:14] for change in changes[1:]] == ["Added a rule: "]


def test_the_review_itemises_current_work_only(study):
    first, second, third = make_responses(study)
    for response, name, code in ((first, "a", "home"), (first, "a", "now"), (first, "b", "home"), (second, "a", "now")):
        rate(response, name, code)
    rate(third, "b", "now", standing="practice")
    decide(first, "home")
    decide(first, "visit")
    for response, code in ((first, None), (first, "now"), (second, "now"), (third, None)):
        rate(response, "gpt", code, "mapper")
    rate(third, "rules", "home", "mapper")
    work = [
        "3 ratings by 2 coders",
        "1 decision",
        "2 final labels",
        "the labels of the mapper gpt on 2 responses",
        "the labels of the mapper rules on 1 response",
    ]
    review = check_revision(study, ADDED)
    assert (review.set_aside, review.brought_back, review.can_keep) == (work, [], True)
    assert check_revision(study, ADDED, keep_labels=True).set_aside == []
    assert not check_revision(study, RECODED).can_keep
    revise_codebook(study, ADDED)
    rate(fresh().responses.get(pk=third.pk), "a", "today")
    review = check_revision(study, find_version(fresh(), 1))
    assert (review.set_aside, review.brought_back) == (["1 rating by 1 coder", "1 final label"], work)


def test_the_review_counts_finals_that_a_new_rule_reopens(db):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD)
    rate(make_responses(study, 1)[0], "a", {"urgency": "now", "tone": "calm"})
    rule = '[[rules]]\nwhen = { urgency = "now" }\nthen = { tone = "alarmed" }\n'
    assert check_revision(study, CODEBOOK + SECOND_FIELD + rule).set_aside == ["2 final labels"]


def test_the_review_says_that_practice_answers_go(coded):
    make_round(coded, "warm-up", practice=True)
    assert "practice" not in " ".join(check_revision(coded, ADDED).notes)
    assert "Removed for good: 1 practice answer" in " ".join(check_revision(coded, RECODED).notes)
    assert Pick.objects.get(round__name="warm-up").answer == {"urgency": "visit"}
    revise_codebook(coded, RECODED)
    assert Pick.objects.get(round__name="warm-up").answer == {}


@pytest.mark.thorough
def test_kept_work_survives_chains_and_going_back(study):
    make_responses(study, 2)
    make_round(study, coders=1)
    code_next(make_member(study, "a"), "now")
    revise_codebook(study, ADDED, keep_labels=True)  # in the middle of the scale, so `now` moves
    code_next(member(), "today")
    revise_codebook(study, ADDED_TWICE, keep_labels=True)
    both = list_finals()
    assert sorted(both) == ["now", "today"] and claim_next(member()) == Idle.FINISHED
    only_first = [code if code == "now" else None for code in both]
    assert list_finals(version=1) == only_first
    revise_codebook(study, RECODED)
    assert list_finals() == [None, None]
    for number, expected in ((3, both), (1, only_first), (2, both), (1, only_first), (3, both)):
        restore(number)
        assert list_finals() == expected
        assert Assignment.objects.exclude(coder=None).count() == sum(map(bool, expected))


@pytest.mark.thorough
def test_the_later_choice_about_an_addition_stands(coded):
    for keep, expected in ((False, None), (True, "visit"), (False, None)):
        revise_codebook(coded, ADDED, keep_labels=keep)
        assert list_finals() == [expected]
        restore(1)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (RECODED, "Removed the label “visit”"),
        (ADDED + SECOND_FIELD, "Added the field tone"),
        (ADDED.replace("No visit.", "A visit."), "Reworded the definition"),
        (ADDED.replace('"ordinal"', '"nominal"'), "The scale of urgency"),
    ],
)
def test_work_is_kept_only_when_labels_are_just_added(coded, source, cause):
    with pytest.raises(Refusal, match=cause):
        revise_codebook(coded, source, keep_labels=True)
    assert fresh().version.number == 1


def test_a_restored_rating_is_current_everywhere(coded, run, tmp_path):
    first = Rating.objects.get()
    revise_codebook(coded, RECODED)
    code_next(member(), "now")
    restore(1)
    assert list_finals() == ["visit"]
    assert Ledger(fresh()).rating_ids(first.rater).tolist() == [first.pk]
    assert claim_next(make_member(fresh(), "b")) == Idle.FINISHED
    run("export", "trial", "--format", "long", "--output", tmp_path / "long.csv")
    assert ",a,coder,urgency,visit," in (tmp_path / "long.csv").read_text()
    (tmp_path / "again.csv").write_text("item,system,a\ni0,alpha,visit\n")
    summary = import_files(fresh(), [tmp_path / "again.csv"], ImportOptions(coders={"a": "a"}))
    assert +summary.counts["ratings"] == {"unchanged": 1}


def test_a_withdrawal_holds_under_the_restored_version(coded):
    revise_codebook(coded, RECODED)
    code_next(member(), "now")
    skip_assignment(member(), Assignment.objects.get().key, "I know this patient.")
    restore(1)
    assert list_finals() == [None]
    assert Assignment.objects.get().coder is None
    assert not Rating.objects.filter(is_whole(fresh())).exists()


def test_a_freed_slot_leaves_its_key_and_version(study):
    make_responses(study, 2)
    make_round(study, coders=1)
    rating = code_next(make_member(study, "a"), "visit")
    key, held = Assignment.objects.get(response=rating.response_id).key, claim_next(member())
    Assignment.objects.update(shown=None)  # as release 1 left them
    assert "Coders will be asked again for 1 response." in check_revision(study, RECODED).notes
    revise_codebook(study, RECODED)
    assert list(Release.objects.values_list("key", "shown", "cause")) == [(key, 1, "expired")]
    assert find_claim(member(), key).response_id == rating.response_id
    assert Assignment.objects.get(key=held.key).shown == 1


@pytest.mark.parametrize("holder", ["a", "b"])
def test_a_restored_rating_takes_its_slot_though_it_is_held(coded, holder):
    make_member(coded, "b")
    revise_codebook(coded, RECODED)
    key = claim_next(member(holder)).key
    restore(1)
    assert list(Assignment.objects.values_list("coder__name", "expires_at")) == [("a", None)]
    assert find_claim(member(holder), key).response_id == Rating.objects.get().response_id


@pytest.mark.thorough
def test_the_command_reviews_keeps_and_restores(coded, run, tmp_path):
    (path := tmp_path / "c.toml").write_text(ADDED)
    said = run("codebook", "trial", "--set", path, "--dry-run")
    for words in ("Added the label “today”", "Goes out of use: 1 rating by 1 coder.", "--keep-labels", "Nothing was"):
        assert words in said
    assert "Goes out" not in run("codebook", "trial", "--set", path, "--keep-labels")
    assert list_finals() == ["visit"]
    path.write_text(RECODED)
    run("codebook", "trial", "--set", path)
    assert "Comes back into use: 1 final label." in run("codebook", "trial", "--restore", 2)
    assert (fresh().version.number, fresh().version.source, list_finals()) == (4, ADDED, ["visit"])
    with pytest.raises(CommandError, match="no codebook version 9"):
        run("codebook", "trial", "--restore", 9)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            ADDED,
            "Added the label “today” to “Urgency”. "
            "The scale is now Self-care &lt; Appointment &lt; today &lt; Emergency.",
        ),
        (CODEBOOK + SECOND_FIELD, "Added the field “Tone”."),
        (CODEBOOK.replace("Appointment", "GP"), "Renamed a label of “Urgency” from “Appointment” to “GP”."),
        (CODEBOOK.replace("No visit.", "Stay in."), "Reworded the definition of the label “Self-care” of “Urgency”."),
        (CODEBOOK.replace('"visit"', '"gp"'), "Removed the label “Appointment” (visit) from “Urgency”."),
    ],
)
def test_a_page_words_changes_by_the_names_on_screen(source, words):
    assert words in [
        change.words.__html__() for change in list_changes(parse_codebook(CODEBOOK), parse_codebook(source))
    ]
