"""A study that is proposed on the page: what exists before it is confirmed, and who sees what."""

import io
from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.accounts.members import make_operator
from annotation.importing.uploads import jobs, steps
from annotation.labels import Ledger
from annotation.models import Chunk, Rating, Study, Upload
from annotation.rounds.suggestion import suggest_round
from annotation.studies import create_draft
from tests.builders import make_member, make_study, sign_in

HEAD = "id,model,prompt,response,judge,judge_reasoning\n"
ROWS = "".join(
    f"{n},elm,Why?,Secret reply {n}.,{('yes', 'no')[n % 3 == 0]},Hidden reason {n} given\n" for n in range(6)
)


def settle():
    for pk in jobs.list_pending():
        jobs.carry_out(pk)


@pytest.fixture
def propose(db, client):
    client.force_login(make_operator("lee"), "annotation.accounts.sessions.PasswordBackend")

    def propose(text=HEAD + ROWS, name="Résumé run (2).csv", **fields):
        file = io.BytesIO(text.encode())
        file.name = name
        reply = client.post("/new-study/", {"action": "propose", "from-answers": file, "from-kind": "pass", **fields})
        settle()
        return client.get(reply.url) if reply.status_code == 302 else reply

    return propose


def send(client, page, action, **changes):
    """The form as the page shows it."""
    shown, form = page.context["shown"], {"action": action}
    form |= {name: page.context[name] for name in ("shape", "revision", "automatic")}
    form |= {name: getattr(shown, name) for name in ("name", "kind", "question", "instructions")}
    form |= {f"meaning-{number}": code for number, (_, _, code) in enumerate(page.context["verdicts"])}
    for column in page.context["groups"][0]["columns"]:
        if choice := column["choice"]:
            form |= {f"role-{column['id']}": choice.role, f"rater-{column['id']}": choice.rater}
    reply = client.post(page.request["PATH_INFO"], form | changes)
    settle()
    return client.get(reply.url, follow=True) if reply.status_code == 302 else reply


def test_there_is_no_study_until_it_is_confirmed(propose, client, run):
    page = propose()
    assert "Ready to create" in page.text and not any(text in page.text for text in ("Secret reply", "Hidden reason"))
    assert "no study" in run("status") and client.get("/api/v1/studies/").text.count("~") == 0
    assert client.get(f"/studies/{Study.everything.get().name}/").status_code == 404
    assert page.request["PATH_INFO"] in client.get("/new-study/").text
    assert "Draw the first round" in send(client, page, "import").text
    study = Study.objects.get()
    assert (study.name, study.members.get().role, Rating.objects.count()) == ("Resume-run-2", "lead", 6)
    assert study.events.order_by("id").first().action == "created"
    assert "Imported" in send(client, page, "import").text and Rating.objects.count() == 6


def test_a_change_is_previewed_before_it_is_confirmed(propose, client):
    page = send(client, propose(), "import", **{"meaning-0": "fail", "meaning-1": "pass"})
    assert not Study.objects.exists()
    send(client, page, "import")
    assert Rating.objects.filter(values__verdict="pass").count() == 2


def test_a_name_that_was_taken_meanwhile_loses_nothing(propose, client):
    page = propose(**{"from-name": "trial"})
    make_study("trial")
    assert "already a study named" in send(client, page, "import").text
    send(client, send(client, page, "preview", name="other"), "import")
    assert Rating.objects.filter(response__study__name="other").count() == 6
    assert "already a study named" in propose(**{"from-name": "other"}).text


def test_a_few_rows_show_no_counts(propose):
    assert propose(HEAD + "1,elm,Why?,So.,yes,\n2,elm,How?,So.,no,\n").context["verdicts"][0] == ("yes", None, "pass")


def test_a_file_that_is_no_table_says_so(propose):
    assert "Nothing has been created" in propose("").text


def test_a_proposal_is_its_authors_alone(propose, client, study):
    address = propose().request["PATH_INFO"]
    assert sign_in(client, make_member(study, make_operator("other").username)).get(address).status_code == 404


def test_what_is_discarded_or_abandoned_leaves_nothing(propose, client):
    create_draft(make_study().version.source)  # as by a command that was killed
    long_ago = timezone.now() - steps.KEPT_FOR - timedelta(hours=1)
    Study.everything.update(created_at=long_ago)
    send(client, propose(), "discard")
    propose()
    Upload.objects.update(updated_at=long_ago)
    settle()
    assert (Study.everything.get().name, Upload.objects.count(), Chunk.objects.count()) == ("trial", 0, 0)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("systems", "items", "unjudged", "coders", "arguments"),
    [
        (2, 40, 0, 0, "--all --coders 1"),
        (2, 250, 0, 1, "--per-system 100 --mapper judge --coders 1"),
        (6, 110, 5, 2, "--per-system 50 --mapper judge --coders 2"),
        (2, 150, 100, 0, "--per-system 70 --coders 1"),
    ],
)
def test_the_first_round_suits_the_study(run, tmp_path, systems, items, unjudged, coders, arguments):
    rows = (f"{n},s{s},So.,{n % 2 if n >= unjudged else ''}\n" for n in range(items) for s in range(systems))
    (path := tmp_path / "a.csv").write_text("id,system,response,judge\n" + "".join(rows))
    run("create", "new", "--from", path, "--kind", "pass", "--yes")
    for number in range(coders):
        make_member(Study.objects.get(), f"coder{number}")
    suggested = suggest_round(Ledger(Study.objects.get())).arguments
    assert suggested == ["audit", *arguments.split()]
    assert "Drew" in run("sample", "new", *suggested)
