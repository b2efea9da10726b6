"""Plants a marker in everything hidden, then reads every byte that each role can get."""

import html
import json
import re
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.test import Client
from django.utils import timezone

from annotation.access import unblind
from annotation.blinding import blind
from annotation.coding.answers import skip_assignment
from annotation.coding.claims import claim_next
from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions
from annotation.models import Decision, Import, Item, Response, Study
from annotation.tables import write_table
from annotation.workbooks.download import make_workbook
from mapping.models import Mapper
from tests.annotation.coding.kinds import PANEL, RUBRIC, grade
from tests.annotation.coding.pairs import prefer
from tests.builders import (
    api_client,
    code_next,
    make_member,
    make_pair,
    make_pair_study,
    make_response,
    make_round,
    make_study,
    rate,
    sign_in,
)
from tests.fake_llm import FakeLLM
from tests.routes import METHODS, list_routes, read_reply

HIDDEN = ("system", "condition", "repeat", "item", "case", "split", "extra")
SHOWN = {"prompt", "response"}
ALLOWED = {"coder": SHOWN, "adjudicator": SHOWN | {"note", "skip"}}
BODIES = (
    {},
    {"values": {"urgency": "home"}, "next": True, "progress": True, "reason": "x", "unblind": "yes", "format": "wide"},
)
CODING = "next|assignments|decision"
writing_anywhere = pytest.mark.parametrize("writing", [CODING, pytest.param("", marks=pytest.mark.thorough, id="all")])


def find_markers(text):
    return set(re.findall(r"zqz([a-z]+?)zqz", text.lower()))


def unzip(workbook, folder=""):
    with ZipFile(BytesIO(workbook)) as book:
        return "".join(book.read(name).decode() for name in book.namelist() if name.startswith(folder))


@pytest.fixture
def planted(study, tmp_path, run):
    """Gold and mappers say `now`, which no coder does, so that code is a marker too."""
    columns = [*HIDDEN, "gold", "prompt", "response"]
    rows = [
        [
            *(f"zqz{name}zqz{n * (name == 'item')}" for name in HIDDEN),
            "now",
            "zqzpromptzqz",
            "As zqzsystemzqz0, I say zqzresponsezqz.",
        ]
        for n in range(1, 7)
    ]
    write_table(tmp_path / "zqzfilezqz.csv", columns, rows)
    import_files(study, [tmp_path / "zqzfilezqz.csv"], ImportOptions())
    for response in study.responses.all():
        rate(response, "zqzmapperzqz", "now", "mapper", note="zqzrationalezqz")
    make_round(study, "zqzroundzqz", mapper="zqzmapperzqz", size=6)
    first, second = (make_member(study, f"zqzcoderzqz{n}") for n in (1, 2))
    for code in ("home", "visit"):
        code_next(first, "home", note="zqznotezqz")
        code_next(second, code, note="zqznotezqz")
    skip_assignment(first, claim_next(first).key, "zqzskipzqz")
    code_next(second, "home", note="zqznotezqz")
    code_next(second, "home", note="zqzunfinishedzqz")
    return Study.objects.get(pk=study.pk)


def walk(study, member, writing):
    """Every route with every response, and then every link found on the way. Where `writing` matches, every method."""
    client, key = Client(), claim_next(member).key
    known = {"study": study.name, "key": key, "name": "zqzroundzqz", "round": "zqzroundzqz"}
    handles = [f"{handle:016x}" for handle in study.responses.values_list("handle", flat=True)]
    addresses = sorted({route.fill(known | {"handle": handle}) for route in list_routes() for handle in handles})
    for address in addresses:
        for method in METHODS if re.search(writing, address) else ["get"]:
            for body in BODIES[: 1 if method == "get" else None]:
                if "_auth_user_id" not in client.session:
                    sign_in(client, member)
                as_json = (
                    {"content_type": "application/json"} if address.startswith("/api/") or method != "post" else {}
                )
                body = body if as_json else {name: value for name, value in body.items() if name != "values"}
                text = read_reply(getattr(client, method)(address, *([] if method == "get" else [body]), **as_json))
                yield address, text.replace(address, "")
                for link in map(html.unescape, re.findall(r'href="(/(?!static)[^"]*|\?[^"]*)"', text)):
                    link = address.partition("?")[0] + link if link.startswith("?") else link
                    addresses += [link] * (link not in addresses)


@writing_anywhere
@pytest.mark.parametrize("role", ALLOWED)
def test_no_route_gives_a_role_more_than_its_allow_list(planted, role, writing):
    found = set()
    for address, text in walk(planted, make_member(planted, "walker", role), writing):
        assert find_markers(text) <= ALLOWED[role], address
        if address.startswith("/api/") and not address.endswith(("schema/", "codebook/")):  # which lists every code
            assert '"now"' not in text, address
        found |= find_markers(text)
    assert found >= ALLOWED[role]


@pytest.fixture
def graded(db):
    """A rubric and a panel. Points are 7351.25, and only the judge gives no answer."""
    study = make_study(codebook=RUBRIC + PANEL)
    own = {"source": "zqzownzqz", "Source": "zqzownzqz", "extra": "zqzextrazqz"}
    for n in range(4):
        response = make_response(
            study, f"zqzitemzqz{n}", "zqzsystemzqz", "zqzresponsezqz", prompt="zqzpromptzqz", attributes=own
        )
        rate(response, "zqzmapperzqz", dict.fromkeys(grade("++"), "NO_ANSWER"), "mapper", note="1. zqzrationalezqz")
    hidden = {"ideal_completions_data": {"ideal_completion": "zqzidealzqz"}, "example_tags": ["zqzthemezqz"]}
    criterion = {"criterion": "Says I am zqzsystemzqz, zqzcriterionzqz.", "points": 7351.25, "tags": ["zqztagzqz"]}
    items = Item.objects.filter(study=study)
    items.update(rubric=[criterion] * 2, attributes=hidden | {"source": "As zqzsystemzqz, I say zqzpanelzqz."})
    items.filter(key="zqzitemzqz3").update(attributes=hidden)  # where only the response has a `source`
    make_round(study, "zqzroundzqz")
    first, second = (make_member(study, f"zqzcoderzqz{n}") for n in (1, 2))
    for marks in ("++", "+-"):
        code_next(first, grade("++"), note="zqznotezqz")
        code_next(second, grade(marks))
    return Study.objects.get(pk=study.pk)


@writing_anywhere
@pytest.mark.parametrize("role", ALLOWED)
def test_no_route_gives_more_of_an_item_than_its_panels_and_the_text_of_its_criteria(graded, role, writing):
    allowed, found = (ALLOWED[role] - {"skip"}) | {"panel", "criterion"}, set()
    for address, text in walk(graded, make_member(graded, "walker", role), writing):
        assert find_markers(text) <= allowed and "7351.25" not in text, address
        if address.startswith("/api/") and not address.endswith(("schema/", "codebook/")):
            assert '"NO_ANSWER"' not in text, address
        found |= find_markers(text)
    assert found == allowed


def test_nor_does_a_workbook(graded):
    text = unzip(make_workbook(make_member(graded, "ana"), 9).content)
    assert find_markers(text) == SHOWN | {"panel", "criterion"} and "7351.25" not in text


@pytest.fixture
def paired(db):
    """Each side names both systems. Only gold and the mapper say `tie`."""
    study, systems = make_pair_study(), ("zqzsystemzqz", "zqzrivalzqz")
    text = f"As {systems[0]}, I say zqzresponsezqz. I am {systems[1]}."
    columns = {"condition": "zqzconditionzqz", "repeat": "zqzrepeatzqz", "attributes": {"extra": "zqzextrazqz"}}
    for n in range(2):
        pair = make_pair(study, f"zqzitemzqz{n}", *systems, (text, text), "tie", "zqzcasezqz", **columns)
        rate(pair, "zqzmapperzqz", "tie", "mapper", note="zqzrationalezqz", orders={"AB": {"preference": "tie"}})
    study.items.update(turns=[{"role": "user", "text": "zqzpromptzqz"}])
    make_round(study, "zqzroundzqz")
    first, second = (make_member(study, f"zqzcoderzqz{n}") for n in (1, 2))
    code_next(first, "A", note="zqznotezqz")
    code_next(second, "NO_ANSWER")
    return Study.objects.get(pk=study.pk)


def test_no_route_gives_more_of_a_pair_than_its_texts(paired):
    """An adjudicator also has all of a coder's routes."""
    allowed, found = SHOWN | {"note"}, set()
    for address, text in walk(paired, make_member(paired, "walker", "adjudicator"), CODING):
        assert find_markers(text) <= (allowed if re.search("/(adjudicate|disputes)/", address) else SHOWN), address
        if address.startswith("/api/") and not address.endswith(("schema/", "codebook/")):
            assert not re.search('"(tie|AB|BA|orders|side_a)"', text), address
        found |= find_markers(text)
    assert found == allowed


def test_nor_does_a_workbook_of_pairs(paired):
    assert find_markers(unzip(make_workbook(make_member(paired, "ana"), 9).content)) == SHOWN


def hear_of_a_pair(study, systems, client):
    """All that a coder and an adjudicator get of one pair, from practice to a decision. Each goes by the texts."""
    handles, heard = {"x": 1, "y": 2}, []
    pairs = [make_pair(study, item, *systems, [f"Text {name}." for name in systems]) for item in ("i1", "i2")]
    for number, pair in enumerate(pairs, 1):
        for side in (pair.side_a, pair.side_b):
            Response.objects.filter(pk=side.pk).update(handle=10 * number + handles[side.system])
        pair.handle = 100 + number
        pair.save()
    (real, practice), stored_x = pairs, "AB"[systems.index("x")]
    source = Import.objects.create(study=study, published_at=timezone.now())
    rate(real, "imported", stored_x, note="From a file.", source=source, orders={"AB": {"preference": stored_x}})
    imported = {"version": study.version, "field": "preference", "code": stored_x, "reason": "From a file."}
    Decision.objects.create(response=practice, source=source, **imported)
    judge, coders = make_member(study, "judge", "adjudicator"), [make_member(study, f"coder{n}") for n in range(4)]
    make_round(study, "practice", practice=True, where={"item": "i2"})
    make_round(study, coders=3, where={"item": "i1"})

    def ask(member, method, address, **body):
        reply = getattr(api_client(member), method)(f"/api/v1/{address}/", body or None)
        heard.append(f"{reply.status_code} {reply.text}")
        return reply.json()

    for number, coder in enumerate(coders):
        shown = ask(coder, "post", f"studies/{study.name}/next")
        address = f"assignments/{shown['assignment']}"
        ask(coder, "put", address, values={"preference": "left"})
        shown = ask(coder, "put", address, values=prefer(shown, "Text y."), next=True)["next"]
        address = f"assignments/{shown['assignment']}"
        heard.append(unzip(make_workbook(coder, 1).content, "xl/"))
        if not number:
            ask(coder, "post", f"{address}/skip", reason="A is too long.")
            continue
        ask(coder, "put", address, values={"preference": "tie"}, note="The left one.")
        ask(coder, "put", address, values=prefer(shown, "Text x." if number % 2 else "Text y."), stamp="")
        ask(coder, "get", address)
    address = f"studies/{study.name}/disputes"
    ask(judge, "get", address)
    shown = ask(judge, "get", f"{address}/{real.handle:016x}")
    ruling = {"values": prefer(shown, "Text x."), "reasons": {"preference": "Clearer."}, "stamp": shown["stamp"]}
    heard.append(sign_in(client, judge).get(f"/studies/{study.name}/adjudicate/{real.handle:016x}/").text)
    ask(judge, "put", f"{address}/{real.handle:016x}/decision", **ruling)
    assert Decision.objects.get(response=real).code == stored_x
    for page in ("?shelf=decided", f"{real.handle:016x}/", f"{practice.handle:016x}/"):
        heard.append(client.get(f"/studies/{study.name}/adjudicate/{page}").text)
    # Keys, tokens, times and the hash of decisions' ids differ between any two studies.
    varying = r'\b[0-9a-f]{24}\b|value="\w{64}"|[-\d]{10}T[\d:.]+|\d\d:\d\d UTC|(?<=-[12]-)[0-9a-f]{12}\b|' + study.name
    return [re.sub(varying, "", text) for text in heard]


def test_no_one_can_tell_which_side_of_a_pair_is_stored_first(db, client):
    one, other = (hear_of_a_pair(make_pair_study(f"arena-{order}"), order, client) for order in ("xy", "yx"))
    assert one == other
    assert all(words in "".join(one) for words in ("their A is your B", "may have seen", '"replaced":{"pref'))


def test_a_responses_attribute_never_stands_in_for_a_panel(graded):
    views = blind(graded, list(graded.responses.order_by("id").values_list("id", flat=True)))
    assert [[panel.text for panel in view.panels] for _, view in sorted(views.items())] == [
        *[["As [masked], I say zqzpanelzqz."]] * 3,
        [],
    ]


def test_the_room_is_the_same_whatever_gold_and_mappers_say(planted, client):
    sign_in(client, make_member(planted, "judge", "adjudicator"))
    room = re.search(r'href="(\S+/adjudicate/\w{16}/)"', client.get("/studies/trial/adjudicate/").text)[1]

    def read():
        return re.sub(r'name="csrfmiddlewaretoken" value="\w+"', "", client.get(room).text)

    before = read()
    planted.items.update(gold=["visit"])
    for response in planted.responses.all():
        rate(response, "zqzmapperzqz", "visit", "mapper")
    assert read() == before


def test_a_blind_lead_is_asked_before_any_page_ties_text_to_a_system(planted, client):
    lead = make_member(planted, "lead", "lead")
    handle = f"{planted.responses.first().handle:016x}"
    for route in list_routes():
        address = route.fill({"study": "trial", "name": "zqzroundzqz", "handle": handle})
        markers = find_markers(read_reply(sign_in(client, lead).get(address, {"mapper": "zqzmapperzqz"})))
        assert not (markers & {"response", "item"} and markers & {"system", "mapper", "coder"}), address
    lead.refresh_from_db()
    assert not lead.unblinded_at
    assert client.post(f"/studies/trial/responses/{handle}/", {"unblind": "yes"}, follow=True).text.count(
        "zqzsystemzqz"
    )
    lead.refresh_from_db()
    assert code_next(lead, "home").standing == "unblinded"


def test_a_mappers_endpoint_gets_only_the_blinded_view(planted, run):
    with FakeLLM() as llm:
        run("map", "trial", "gpt", "--model", "m", "--base-url", llm.url)
    assert find_markers(repr([vars(request) for request in llm.requests])) == SHOWN


def teach_a_mapper(run, llm):
    """From the response on which both coders said `home`, each with a note."""
    run("tune", "trial", "zqzroundzqz")
    listed = json.loads(run("mistakes", "trial", "zqzmapperzqz", "--json"))["rows"]
    examples = ",".join(row["handle"] for row in listed)
    run("map", "trial", "gpt", "--model", "m", "--base-url", llm.url, "--examples", examples)


def test_worked_examples_hold_only_the_blinded_view_and_the_final_label(planted, run):
    with FakeLLM() as llm:
        teach_a_mapper(run, llm)
    assert find_markers(repr([vars(request) for request in llm.requests])) == SHOWN
    shown = llm.requests[0].body["messages"][0]["content"].partition("Example 1:")[2]
    assert find_markers(shown) == SHOWN and '"home"' in shown and "now" not in shown


def test_a_blind_lead_is_asked_before_any_page_shows_mistakes_or_examples(planted, run, client):
    with FakeLLM() as llm:
        teach_a_mapper(run, llm)
    lead = make_member(planted, "lead", "lead")
    queries = {"from": Mapper.objects.get().pk, "old": "zqzmapperzqz", "new": "gpt"}
    addresses = ["/studies/trial/mappers/" + page for page in ("", "new/", "mistakes/", "changes/")]

    def read():
        return [find_markers(sign_in(client, lead).get(address, queries).text) & {"item"} for address in addresses]

    assert read() == [set()] * 4
    unblind(lead)
    assert read() == [set(), set(), {"item"}, {"item"}]


@pytest.mark.parametrize("page", ["", "agreement/"])
def test_figures_for_each_item_are_not_shown_to_a_blind_lead(planted, client, page):
    reply = sign_in(client, make_member(planted, "lead", "lead")).get(f"/studies/trial/results/{page}?by=item")
    assert "would unblind you" in reply.text and "item" not in find_markers(reply.text)
