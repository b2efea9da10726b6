"""Access is what the lead chose."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from html import unescape

import pytest
from axes.models import AccessAttempt
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.db.models import F
from django.test import Client

from annotation.accounts.credentials import make_link
from annotation.accounts.members import disable_user, make_operator, retire_member
from annotation.models import Member, Rating, User
from tests.builders import api_client, code_next, decide, make_member, make_responses, make_round, make_study, sign_in

PASSWORD = {"password": "a long test password"}


class Lead:
    def __init__(self, study, name):
        self.member = make_member(study, name, "lead")
        self.client, self.address = sign_in(Client(), self.member), f"/studies/{study.name}/people/"

    def post(self, action, username, **more):
        return self.client.post(self.address, {"action": action, "username": username, **more}, follow=True)

    def invite(self, name, role="coder"):
        return self.post("invite", name, role=role).context.get("link")

    def read_row(self, name):
        return read(self.client.get(self.address)).split(f'<th scope="row">{name}</th>')[1].split("</tr>")[0]


@pytest.fixture
def lee(study):
    return Lead(study, "lee")


def read(reply):
    return unescape(reply.text)


def join(link):
    client = Client()
    assert client.post(link, PASSWORD).status_code == 302
    return client


def find_role(name, study="trial"):
    return Member.objects.get(user__username=name, study__name=study).role


def test_a_new_link_ends_the_earlier_one_and_a_used_one_offers_to_sign_in(lee):
    old, new = lee.invite("ada"), lee.post("link", "ada").context["link"]
    assert "A newer link has replaced this one" in read(Client().post(old, PASSWORD))
    join(new)
    page = read(Client().get(new))
    assert "This link has been used" in page and 'href="/sign-in/">Sign in with your password' in page


@pytest.mark.thorough
def test_retiring_ends_a_link_and_says_so_to_the_retired(lee):
    link, inside = lee.invite("ada"), join(lee.invite("bo"))
    for name in ("ada", "bo"):
        lee.post("retire", name)
    assert "ended when you were retired" in read(Client().post(link, PASSWORD))
    page = read(inside.get("/studies/trial/code/"))
    assert "You were retired from trial" in page and "<h1>You cannot enter this study</h1>" in page
    assert "<h1>Not found</h1>" in read(inside.get("/studies/other/code/"))
    lee.post("restore", "ada")
    assert Client().post(link, PASSWORD).status_code == 404


@pytest.mark.thorough
def test_every_change_redirects_and_a_link_is_shown_once(lee):
    for action, more in (("invite", {"role": "lead"}), ("link", {}), ("role", {"role": "coder"}), ("retire", {})):
        reply = lee.post(action, "ada", **more)
        assert reply.redirect_chain == [(lee.address, 302)]
        assert ("/join/" in reply.text) == (action in ("invite", "link"))
        assert "/join/" not in lee.client.get(lee.address).text
    assert lee.client.post("/account/", {"action": "token"}).status_code == 302
    operator = join(f"/join/{make_link(make_operator('boss'))}/")
    assert [operator.post("/users/", {"action": a, "username": "cy"}).status_code for a in ("add", "link")] == [302] * 2


def test_inviting_a_members_name_changes_nothing_until_it_is_confirmed(lee, study):
    retire_member(make_member(study, "gone", "lead"))
    make_member(study, "lou", "lead")
    assert "bring gone back as lead" in read(lee.post("invite", "gone", role="lead"))
    assert Member.objects.get(user__username="gone").retired_at
    held = lee.post("invite", "LOU", role="coder")
    assert "lou is already in this study, as lead" in read(held) and find_role("lou") == "lead"
    lee.client.post(lee.address, held.context["held"].data)
    assert find_role("lou") == "coder"
    assert study.events.values_list("actor", "action", "detail").filter(action="changed a role").get() == (
        "lee",
        "changed a role",
        "lou as coder, was lead",
    )


def test_an_operator_leads_every_study(lee):
    boss = join(f"/join/{make_link(make_operator('boss'))}/")
    assert lee.invite("boss") is None
    api_client(lee.member).post("/api/v1/studies/trial/members/", {"username": "boss", "role": "coder"})
    assert "cannot be retired" in read(lee.post("retire", "boss")) and find_role("boss") == "lead"
    Member.objects.filter(user__username="boss").update(role="coder")  # as release 1 allowed
    assert boss.get(lee.address).status_code == 200


@pytest.mark.thorough
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_someone_invited_by_two_leads_gets_in_and_neither_link_opens_the_other_study(lee, order):
    leads = [lee, Lead(make_study("other"), "olu")]
    links, desks = [lead.invite("ada") for lead in leads], ["/studies/trial/code/", "/studies/other/code/"]
    first, second = order
    ada = join(leads[first].post("link", "ada").context["link"])
    assert [ada.get(desks[first]).status_code, ada.get(desks[second]).status_code] == [200, 404]
    assert "cannot set the password" in read(Client().post(links[second], {"password": "the other lead's own"}))
    assert User.objects.get(username="ada").check_password(PASSWORD["password"])
    ada.post(links[second])
    assert ada.get(desks[second]).status_code == 200
    assert all("only the server's operator can give a link" in read(lead.post("link", "ada")) for lead in leads)


@pytest.mark.thorough
def test_a_lead_cannot_set_the_password_of_an_account_that_reaches_further(lee):
    make_member(other := make_study("other"), "theirs", "lead")
    early = lee.invite("new")
    make_member(other, "new")
    for link in (lee.invite("theirs"), lee.post("link", "theirs").context["link"], early):
        assert (stranger := Client()).post(link, PASSWORD).status_code in (200, 404)
        assert stranger.get("/").url.startswith("/sign-in/")
    assert not any(user.has_usable_password() for user in User.objects.all())


@pytest.mark.thorough
def test_retiring_a_lead_names_whose_links_have_ended(lee, study):
    link = Lead(study, "lou").invite("ada")
    assert "The links that lou sent have ended. Give ada a new link." in read(lee.post("retire", "lou"))
    assert "no longer leads the study" in read(Client().get(link))
    assert "needs a link" in lee.read_row("ada")
    join(lee.post("link", "ada").context["link"])


@pytest.mark.thorough
def test_a_lock_ends_when_its_page_says_and_people_shows_it(lee):
    join(lee.invite("ada"))

    def try_password(password):
        return Client().post("/sign-in/", {"username": "ada", "password": password})

    def let_pass(minutes):
        AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=minutes))

    until = [try_password("x") for _ in range(10)][-1].context["until"]
    assert f"until {until:%H:%M} UTC, or until they use a new link from you" in lee.read_row("ada")
    let_pass(14)
    assert try_password("x").context["until"] == until - timedelta(minutes=14)
    let_pass(2)
    assert ">active<" in lee.read_row("ada") and try_password(PASSWORD["password"]).status_code == 302
    disable_user(User.objects.get(username="ada"))
    assert ">disabled<" in (row := lee.read_row("ada")) and "operator can enable" in row and ">active<" not in row


@pytest.mark.thorough
def test_people_shows_a_failure_a_waiver_and_haste(lee, study):
    decide(make_responses(study, 3)[0], "now")
    make_round(study, "warm-up", practice=True, pass_mark=0.8, size=1)
    make_round(study, coders=1)
    code_next(ada := make_member(study, "ada"), "home")
    assert "below the mark" in (row := lee.read_row("ada")) and "0 of 1 right; the mark is 80%" in row
    lee.post("waive", "ada", round="warm-up")
    code_next(ada, "home")
    Rating.objects.update(seconds=0.1)
    assert "let through" in (row := lee.read_row("ada")) and "1 too fast" in row


@pytest.mark.thorough
def test_a_change_over_another_leads_is_held_back(lee, study):
    make_member(study, "ada")
    Lead(study, "lou").post("role", "ada", role="adjudicator", stamp="coder")
    held = lee.post("role", "ada", role="lead", stamp="coder")
    assert "lou changed ada's place in this study" in read(held) and "role is now adjudicator" in read(held)
    assert find_role("ada") == "adjudicator"
    lee.client.post(lee.address, held.context["held"].data)
    assert find_role("ada") == "lead"


def test_two_leads_who_retire_each_other_at_once_leave_one(transactional_db):
    study, together = make_study(), threading.Barrier(2, timeout=20)
    leads = [make_member(study, name, "lead") for name in ("lee", "lou")]

    def retire(lead, other):
        together.wait()
        try:
            return bool(retire_member(other, by=lead.user))
        except PermissionDenied:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(retire, leads, leads[::-1])) == [False, True]
    assert study.members.filter(retired_at=None).count() == 1
