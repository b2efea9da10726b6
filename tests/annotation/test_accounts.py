import pytest
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from annotation.accounts.credentials import find_token_user, make_link, make_token
from annotation.accounts.members import ensure_user, find_unclaimed_operator, make_operator
from annotation.models import ApiToken, SignInLink, User
from tests.builders import make_member, sign_in
from tests.product import find_link

PASSWORD = {"password": "a long test password"}


def test_a_link_works_once_and_opening_it_does_not_use_it(study, run, client):
    link = find_link(run("invite", "trial", "Ada", "--role", "coder"))
    assert [client.get(link).status_code, client.get(link).status_code] == [200, 200]
    assert b"too short" in client.post(link, {"password": "abc"}).content
    assert client.post(link, PASSWORD, follow=True).request["PATH_INFO"] == "/studies/trial/code/"
    assert Client().post(link, PASSWORD).status_code == 404
    assert Client().post("/sign-in/", {"username": "ADA", **PASSWORD}).status_code == 302


def test_a_link_expires(db, client):
    secret = make_link(ensure_user("a"))
    SignInLink.objects.update(expires_at=timezone.now())
    assert client.get(f"/join/{secret}/").status_code == 404


def test_sign_in_is_throttled_and_a_new_link_lifts_it(db, client):
    user = ensure_user("ada")
    statuses = [
        client.post("/sign-in/", {"username": name, "password": "x"}).status_code for name in ["ada", "ADA"] * 5
    ]
    assert statuses[-1] == 429
    client.post(f"/join/{make_link(user)}/", PASSWORD)
    assert Client().post("/sign-in/", {"username": "ada", **PASSWORD}).status_code == 302


def test_the_first_operator_is_never_someone_already_invited(study):
    make_member(study, "operator")
    operator = find_unclaimed_operator()
    assert operator.username == "operator-2" and find_unclaimed_operator() == operator
    operator.set_password("x")
    operator.save()
    assert find_unclaimed_operator() is None


def test_the_operator_lets_others_create_studies(db, client):
    other, new = Client(), {"name": "mine", "codebook": "care-bench"}
    other.post(f"/join/{make_link(ensure_user('a'))}/", PASSWORD)
    assert [other.post("/new-study/", new).status_code, other.get("/users/").status_code] == [403, 403]
    client.post(f"/join/{make_link(make_operator('boss'))}/", PASSWORD)
    client.post("/users/", {"action": "allow", "username": "a"})
    assert other.post("/new-study/", new).url == "/studies/mine/"


def test_tokens_are_stored_hashed_and_can_be_revoked(study, run, client):
    member = make_member(study, "a")
    token = run("token", "a").strip()
    assert token not in str(list(ApiToken.objects.values()))

    def ask():
        return Client().post("/api/v1/studies/trial/next/", headers={"Authorization": f"Bearer {token}"}).status_code

    assert ask() == 204
    client.post(f"/join/{make_link(member.user)}/", PASSWORD)
    client.post("/account/", {"action": "revoke", "hint": token[:8]})
    assert ask() == 401


def test_a_reset_a_promotion_and_disabling_end_old_tokens_but_a_first_password_does_not(study, run, client):
    user = make_member(study, "a").user
    token = make_token(user)
    client.post(f"/join/{make_link(user)}/", PASSWORD)
    assert find_token_user(token)
    Client().post(f"/join/{make_link(user)}/", PASSWORD)
    assert not find_token_user(token)
    for more in ([], ["--disable"]):
        token = make_token(user)
        run("operator", "a", *more)
        assert (
            not find_token_user(token) and Client().post("/sign-in/", {"username": "a", **PASSWORD}).status_code == 200
        )
    assert study.events.filter(action="gave a link").count() == 3


def test_no_other_spelling_gets_round_the_lock(db, client):
    Client().post(f"/join/{make_link(ensure_user('Nina'))}/", PASSWORD)
    for _ in range(10):
        client.post("/sign-in/", {"username": "nina", "password": "x"})
    assert 302 not in [
        client.post("/sign-in/", {"username": name, **PASSWORD}).status_code for name in ("NINA", "nına")
    ]


@pytest.mark.parametrize(
    "end",
    [
        lambda: Session.objects.update(expire_date=timezone.now()),
        lambda: Session.objects.all().delete(),
        lambda: User.objects.update(is_active=False),
    ],
)
def test_a_session_ends_at_once(study, client, end):
    sign_in(client, make_member(study, "ada"))
    assert client.get("/studies/trial/code/").status_code == 200
    end()
    assert client.get("/studies/trial/code/").url.startswith("/sign-in/")
