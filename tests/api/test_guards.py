import pytest
from rest_framework.test import APIClient

from annotation.models import Rating, Study, User
from mapping.endpoints import add_endpoint
from mapping.models import Run
from tests.api.test_study import STUDY, expect, upload
from tests.builders import CODEBOOK, api_client, make_member, make_responses, make_round, make_study, rate, sign_in
from tests.fake_llm import FakeLLM
from tests.routes import METHODS, list_routes

ROUTES = [route for route in list_routes() if route.pattern.startswith("api/v1/")]
REVEALING = [
    "responses/",
    "ratings/",
    "export/?format=long",
    "archive/",
    "report/?examples=1",
    "report/?where=gold=home",
    "results/score/?by=gold",
]


@pytest.fixture
def member(study):
    for response in make_responses(study, 3, ("alpha", "beta")):
        rate(response, "gpt", "home", "mapper")
    return make_member(study, "lee", "lead")


@pytest.fixture
def lead(member):
    return api_client(member)


def read_error(status, reply):
    error = expect(status, reply)["error"]
    assert set(error) == {"code", "message"}
    return f"{error['code']}: {error['message']}"


def list_open(client):
    """The routes of a study that some method gets into."""
    return {
        route.name
        for route in ROUTES
        if "<str:study>" in route.pattern
        for method in METHODS
        if (reply := getattr(client, method)(route.fill({"study": "trial"}))).status_code not in (401, 403, 405)
        and "not one of its members" not in reply.text
    }


def test_each_role_gets_into_its_own_routes_only(study):
    assert list_open(APIClient()) == list_open(api_client(make_member(make_study("other"), "out", "lead"))) == set()
    coder = api_client(make_member(study, "ana"))
    assert list_open(coder) == {"api-next", "api-codebook"}
    judge = api_client(make_member(study, "jo", "adjudicator"))
    assert list_open(judge) == {"api-next", "api-codebook", "api-disputes", "api-dispute", "api-decision"}
    expect(403, coder.get("/api/v1/endpoints/"))
    expect(403, coder.post("/api/v1/studies/", {"name": "mine", "source": CODEBOOK}))


def test_a_blind_lead_must_agree_before_anything_revealing(member, lead, client):
    for address in REVEALING:
        assert read_error(409, lead.get(STUDY + address)).startswith("unblinding_required")
    expect(409, sign_in(client, member).get(STUDY + "responses/?unblind=true"))  # as a link would send it
    expect(400, lead.get(STUDY + "responses/?unblind=true&state=typo"))
    assert expect(200, lead.get(STUDY))["blind"]
    expect(200, lead.get(STUDY + "responses/?unblind=true"))
    expect(200, lead.get(STUDY + "ratings/"))
    assert member.study.events.filter(action="unblinded").count() == 1


def test_pages_give_each_row_once_and_keep_the_filter(lead):
    address, rows = STUDY + "responses/?system=beta&page_size=2&unblind=true", []
    while address:
        page = expect(200, lead.get(address))
        address, rows = page["next"], rows + page["results"]
    assert (page["count"], [(row["system"], row["item"]) for row in rows]) == (3, [("beta", f"i{n}") for n in range(3)])
    assert expect(200, lead.get(STUDY + "responses/?page=9"))["results"] == []


def test_a_misspelt_or_misplaced_option_does_nothing(study):
    lead = api_client(make_member(study, "lee", "lead"))
    assert "Did you mean 'dry_run'?" in read_error(400, upload(lead, dryrun="true"))
    expect(400, upload(lead, dry_run=""))
    expect(400, lead.post(STUDY + "rounds/?dry_run=true", {"name": "main", "all": True}))
    assert not study.responses.exists()


@pytest.mark.sampled(5)
@pytest.mark.parametrize(
    "body",
    [
        r'{"name": "a\u0000", "all": true}',
        r'{"name": "a", "all": true, "where": {"\ud800": "x"}}',
        r'{"name": "a", "all": true, "\ud800": 1}',
        '{"name": "a", "size": 99999999999999999999999}',
        '{"name": "a", "all": true, "practice": true, "pass_mark": "nan"}',
        '{"name": "a"}',
        "[" * 100_000,
        "null",
    ],
    ids=lambda body: body[:60],
)
def test_bad_bodies_are_refused(lead, member, body):
    read_error(400, lead.post(STUDY + "rounds/", body, content_type="application/json"))
    assert not member.study.rounds.exists()


def test_time_spent_is_a_number(lead, member):
    make_round(member.study)
    key = expect(200, lead.post(STUDY + "next/"))["assignment"]
    expect(400, lead.put(f"/api/v1/assignments/{key}/", {"values": {"urgency": "home"}, "seconds": "nan"}))
    assert not Rating.objects.filter(rater=member.rater).exists()


def test_a_codebook_is_never_a_path_on_the_server(lead, tmp_path):
    User.objects.update(may_create_studies=True)
    (path := tmp_path / "own.toml").write_text(CODEBOOK)
    assert "no built-in" in read_error(400, lead.post("/api/v1/studies/", {"name": "new", "codebook": str(path)}))
    expect(201, lead.post("/api/v1/studies/", {"name": "new", "codebook": "care-bench"}))
    assert Study.objects.get(name="new").members.get().role == "lead"


def test_a_run_starts_only_at_a_stored_endpoint(lead):
    with FakeLLM() as stored, FakeLLM() as other:
        add_endpoint("lab", stored.url)
        for more in ({"endpoint": other.url}, {"base_url": other.url}, {"parameters": {"api_base": other.url}}):
            expect(400, lead.post(STUDY + "runs/", {"mapper": "new", "model": "m", "endpoint": "lab"} | more))
    assert not Run.objects.exists()


def test_a_token_works_until_its_owner_revokes_it(lead, study):
    made, client = expect(201, lead.post("/api/v1/tokens/")), APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {made['token']}")
    listed = client.get("/api/v1/tokens/")
    assert listed.json()["count"] == 2
    assert made["token"] not in listed.text
    expect(404, api_client(make_member(study, "ana")).delete(f"/api/v1/tokens/{made['id']}/"))
    expect(204, lead.delete(f"/api/v1/tokens/{made['id']}/"))
    read_error(401, client.get("/api/v1/tokens/"))
