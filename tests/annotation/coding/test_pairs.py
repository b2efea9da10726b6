"""Whoever is shown a pair, and in whichever order, what is stored means the stored sides."""

import re
from io import BytesIO

import pytest
from openpyxl import load_workbook

from annotation.access import unblind
from annotation.adjudication.decisions import open_dispute, record_decisions
from annotation.adjudication.queue import Shelf
from annotation.blinding import find_swapped
from annotation.coding.answers import skip_assignment
from annotation.coding.claims import Idle, claim_next
from annotation.errors import NotFound, Refusal
from annotation.models import Decision, Pick, Rating, Response
from annotation.rounds.practice import mark_practice
from annotation.rounds.progress import count_hasty, list_warnings
from annotation.workbooks import upload
from annotation.workbooks.download import make_workbook
from tests import builders as b
from tests.annotation.coding.pairs import BAD, GOOD, make_seen_pair, prefer

NEXT = "/api/v1/studies/arena/next/"
REVERSED = "[Its writer saw the sides the other way round: their A is your B.]\n"
A, B = {"preference": "A"}, {"preference": "B"}


@pytest.fixture
def arena(db):
    return b.make_pair_study()


def answer_next(member, text=GOOD, **body):
    client = b.api_client(member)
    shown = client.post(NEXT).json()
    return client.put(f"/api/v1/assignments/{shown['assignment']}/", {"values": prefer(shown, text), **body}).json()


def test_a_response_is_not_kept_on_one_side_across_its_pairs(arena):
    pairs = [b.make_pair(arena, "i1", "baseline", f"rival{n}").pk for n in range(60)]
    for handle, pk in enumerate(arena.responses.order_by("id").values_list("id", flat=True)):
        Response.objects.filter(pk=pk).update(handle=handle)
    assert all(18 <= len(find_swapped(arena, pairs, f"coder{n}")) <= 42 for n in range(10))


@pytest.mark.parametrize("swapped", [False, True])
def test_a_verdict_is_turned_back_recorded_and_shown_again_as_given(arena, swapped):
    make_seen_pair(arena, ana=swapped)
    b.make_round(arena, coders=1)
    client, order = b.api_client(b.make_member(arena, "ana")), "BA" if swapped else "AB"
    shown = client.post(NEXT).json()
    good, bad = (B, A) if swapped else (A, B)
    assert (shown["response"], prefer(shown)) == ("", good)
    assert "<strong>good" in shown["response_b_html" if swapped else "response_a_html"]
    address = f"/api/v1/assignments/{shown['assignment']}/"
    first, again = (client.put(address, {"values": good}).json() for _ in range(2))
    assert first == again and first["values"] == good
    assert [client.get(address).json()[key] for key in ("values", "stamp")] == [good, first["stamp"]]
    revised = client.put(address, {"values": bad, "stamp": first["stamp"]}).json()
    assert (revised["values"], revised["replaced"], revised["notice"]) == (bad, good, "")
    assert list(Rating.objects.order_by("id").values_list("values", "orders")) == [(A, {order: A}), (B, {order: B})]


@pytest.mark.parametrize(("text", "second_look"), [(GOOD, False), (BAD, True)])
def test_a_confirm_round_compares_stored_sides(arena, text, second_look):
    for n in range(4):
        b.rate(make_seen_pair(arena, f"i{n}", ana=bool(n % 2)), "gpt", "A", "mapper")
    b.make_round(arena, mapper="gpt", confirm=0.25)
    Pick.objects.update(marked=False)
    ana = b.make_member(arena, "ana")
    for _ in range(4):
        answer_next(ana, text)
    assert (claim_next(b.make_member(arena, "ben")) != Idle.FINISHED) == second_look


def test_a_pair_needs_both_texts_and_the_time_to_read_both(arena):
    b.make_pair(arena, "i1", texts=["a" * 500, "b" * 500])
    b.make_pair(arena, "i2", texts=["Only this.", ""])
    round, (ana, ben) = b.make_round(arena), (b.make_member(arena, name) for name in ("ana", "ben"))
    assert list_warnings(round)[0].startswith("1 of its pairs have no text on a side")
    b.code_next(ana, "A", seconds=10)
    b.code_next(ben, "A", seconds=11)
    assert count_hasty(arena) == {ana.rater_id: 1} and claim_next(ana) == Idle.FINISHED


def test_the_room_shows_and_takes_labels_in_the_adjudicators_order(arena):
    pair = make_seen_pair(arena, ana=False, ben=True, cy=True, di=False, judge=True, jo=False)
    b.make_round(arena, coders=3)
    ana, ben, cy, di = (b.make_member(arena, name) for name in ("ana", "ben", "cy", "di"))
    judge, jo = (b.make_member(arena, name, "adjudicator") for name in ("judge", "jo"))
    skip_assignment(di, claim_next(di).key, "A is in French.")
    answer_next(ana, note="A is right.")
    answer_next(ben, note="B is right.")
    answer_next(cy, BAD)
    client, handle = b.api_client(judge), f"{pair.handle:016x}"
    (listed,) = client.get("/api/v1/studies/arena/disputes/").json()["results"]
    shown = client.get(address := f"/api/v1/studies/arena/disputes/{handle}/").json()
    assert (prefer(listed), prefer(shown), shown["fields"][0]["votes"]) == (B, B, ["A", "B", "B"])
    notes = [(remark["values"], remark["note"]) for remark in shown["remarks"]]
    assert notes == [(A, ""), (B, "B is right."), (B, f"{REVERSED}A is right.")]
    assert shown["skips"] == [f"{REVERSED}A is in French."]
    for _ in range(2):
        ruling = {"values": B, "reasons": {"preference": "B has it."}, "stamp": shown["stamp"]}
        (field,) = client.put(f"{address}decision/", ruling).json()["fields"]
    assert (field["final"], field["decision"]) == ("B", {"code": "B", "reason": "B has it."})
    assert list(Decision.objects.values_list("code", "seen")) == [("A", ["A", "A", "B"])]
    (listed,) = b.api_client(jo).get("/api/v1/studies/arena/disputes/?shelf=decided").json()["results"]
    assert [(each["code"], each["reason"]) for each in listed["decisions"]] == [("A", f"{REVERSED}B has it.")]
    assert record_decisions(jo, handle, A, {}) == 0
    b.rate(pair, "ana", "A")  # the same votes again, which is no change
    assert open_dispute(judge, handle).shelf == Shelf.DECIDED
    with pytest.raises(NotFound, match="no such pair"):
        open_dispute(judge, f"{Response.objects.get(pk=pair.side_b_id).handle:016x}")


def test_practice_turns_the_answer_and_marks_a_reason_for_the_other_order(arena, client):
    pair = make_seen_pair(arena, judge=False, lead=True, ana=True, ben=False, cy=True, di=False)
    b.rate(pair, "earlier", "A")
    record_decisions(
        b.make_member(arena, "judge", "adjudicator"), f"{pair.handle:016x}", A, {"preference": "A has it."}
    )
    round = b.make_round(arena, practice=True, pass_mark=1)
    ana, ben, cy, di = (b.make_member(arena, name) for name in ("ana", "ben", "cy", "di"))
    assert answer_next(ana)["feedback"] == {"right": True, "missed": [], "answer": B, "reason": f"{REVERSED}A has it."}
    wrong = {"right": False, "missed": ["preference"], "answer": A, "reason": "A has it."}
    assert answer_next(ben, BAD)["feedback"] == wrong
    assert [mark_practice(round, member.rater_id).right for member in (ana, ben)] == [1, 0]

    unblind(lead := b.make_member(arena, "lee", "lead"))
    page = b.sign_in(client, lead).get(address := f"/studies/arena/rounds/{round.name}/answers/").text
    assert page.index("bad answer") < page.index("<strong>good") and '"B" selected' in page
    assert "write all of it for the order shown here" in page
    pick, stamp = Pick.objects.get(), re.search(r'-stamp" value="(\w+)"', page)[1]
    edit = {"stamp": stamp, "label:preference": "A", "reason": "A is shorter."}
    assert (
        "order shown here" not in client.post(address, {f"{pick.pk}-{k}": v for k, v in edit.items()}, follow=True).text
    )
    assert Pick.objects.get().answer == B
    assert [answer_next(member)["feedback"]["reason"] for member in (cy, di)] == [
        "A is shorter.",
        f"{REVERSED}A is shorter.",
    ]


def test_a_workbook_is_shuffled_as_the_desk_is_and_turned_back(arena, tmp_path):
    long = BAD + "\nAnother line." * 30
    for n in range(2):
        make_seen_pair(arena, f"i{n}", (GOOD, long), ana=bool(n))
    b.make_round(arena, coders=1)
    book, path = load_workbook(BytesIO(make_workbook(b.make_member(arena, "ana"), 9).content)), tmp_path / "back.xlsx"
    headings, *rows = book["Coding"].rows
    assert [cell.value for cell in headings[2:5]] == ["Response A", "Response B", "Which response is better?"]
    assert len(rows) == 4 and sum(bool(row[2].value) for row in rows) == 3
    for _, _, left, _, verdict, *_ in rows[::2]:
        verdict.value = "A is better" if left.value == GOOD else "b"
    book.save(path)
    assert [upload.load_workbook(arena, path).headline for _ in range(2)] == [
        "ana: 2 answers stored.",
        "ana: 0 answers stored, 2 already stored.",
    ]
    assert list(Rating.objects.order_by("response").values_list("values", "orders")) == [(A, {"AB": A}), (A, {"BA": A})]
    headings[2].value, headings[3].value = "Response B", "Response A"
    book.save(path)
    with pytest.raises(Refusal, match="belongs with other text"):
        upload.load_workbook(arena, path)
