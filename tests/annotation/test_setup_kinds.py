"""Each kind of field in the codebook's form, and what a change to it means for the work so far."""

import tomllib
from html.parser import HTMLParser

import pytest

from annotation.codebook import parse_codebook
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Study, User
from annotation.studies import built_in_codebooks, load_codebook
from annotation.versions import check_revision, revise_codebook
from tests.annotation.test_setup_pages import address, read
from tests.builders import CODEBOOK, SCORE, api_client, make_member, make_response, make_study, rate, sign_in
from tests.mapping.test_kinds import FAULTS, PANEL, RUBRIC, STARS, add, grades

DEFERRED = CODEBOOK.replace('"Emergency" },', '"Emergency" }, { code = "later", off_scale = true },')
PASS_RATE = '[[rates]]\nkey = "urgent"\ndefinition = "Kept."\nlabel = ["now"]\n'


class Inputs(HTMLParser):
    """What a browser would post for the page."""

    def __init__(self, page):
        super().__init__()
        self.values, self._name = {}, None
        self.feed(page.content.decode())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input" and (given.get("type") != "checkbox" or "checked" in given):
            self.values[given["name"]] = given.get("value", "on")
        elif tag in ("select", "textarea"):
            self._name = given["name"]
        elif tag == "option" and ("selected" in given or self._name not in self.values):
            self.values[self._name] = given["value"]

    def handle_data(self, data):
        if self.lasttag == "textarea" and self._name:
            self.values[self._name] = data.removeprefix("\n")

    def handle_endtag(self, tag):
        self._name = None if tag == "textarea" else self._name


@pytest.fixture
def edit(db, client):
    def edit(source, typed=None):
        sign_in(client, make_member(make_study(codebook=source), "ann", "lead"))
        shown = Inputs(client.get(address("edit-codebook"))).values
        assert shown["view"] == "form"
        return client.post(address("edit-codebook"), shown | {"action": "review"} | (typed or {}))

    return edit


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "source",
    [
        *map(load_codebook, built_in_codebooks()),
        SCORE + FAULTS + RUBRIC + PANEL,
        STARS,
        PASS_RATE + DEFERRED[DEFERRED.index("[[fields]]") :],
    ],
    ids=[*built_in_codebooks(), "mixed", "stars", "deferred"],
)
def test_the_form_keeps_each_kind_as_it_was(edit, source):
    reply = edit(source, {"name": "Renamed"})
    assert reply.context["revision"].changes == ["Changed the codebook’s name."]
    assert "criterion_" not in read(reply).lower().replace("criterion 1", "criterion_")


@pytest.mark.parametrize(
    ("source", "typed", "written"),
    [
        (SCORE, {"f0-highest": "7.5", "f0-tolerance": ""}, {"range": [-10, 7.5], "tolerance": None}),
        (STARS, {"f0-tolerance": "0"}, {"range": None, "tolerance": 0}),
        (STARS + "tolerance = 1\n", {"f0-scale": "multiple"}, {"multiple": True, "scale": None, "tolerance": None}),
        (FAULTS, {"f0-scale": "ordinal", "f0-l2-off_scale": "on"}, {"multiple": None, "scale": "ordinal"}),
    ],
)
def test_the_form_writes_only_the_keys_of_the_chosen_kind(edit, source, typed, written):
    reply = edit(source, typed)
    (field,) = tomllib.loads(reply.context["source"])["fields"]
    assert reply.context["revision"] and {key: field.get(key) for key in written} == written


def test_the_form_adds_and_removes_panels_rates_and_a_rubric(edit):
    typed = {"p0-attribute": "source", "p0-name": "", "r0-key": "", "r1-key": "calm", "r1-label": "home; visit"}
    new = edit(CODEBOOK + PASS_RATE + PANEL, typed | {"rubric-used": "on"}).context["revision"]
    assert [(rate.key, rate.label) for rate in new.codebook.rates][1:] == [("calm", ("home", "visit"))]
    assert new.changes[:3] == [
        "Added a rubric: raters grade each item’s own criteria.",
        "Raters now see the panel source.",
        "Raters no longer see the panel reference.",
    ]


@pytest.mark.parametrize(
    ("source", "typed", "error"),
    [
        (SCORE, {"f0-lowest": "low"}, "The lowest number of field 1, 'low', is not a number"),
        (SCORE, {"f0-highest": "inf"}, "is not a number"),
        (SCORE, {"f0-lowest": " "}, "The range of field 1 has one end"),
        (SCORE, {"f0-lowest": "11"}, "with the lower end first"),
        (SCORE, {"f0-tolerance": "-1"}, "tolerance: this must be 0 or more"),
        (STARS, {"f0-lowest": "1", "f0-highest": "5"}, "either `labels` that are numbers, or a `range`"),
        (FAULTS, {"f0-scale": "interval"}, "'A' is not one"),
        (FAULTS, {"f0-l0-code": "A;D"}, "cannot be used"),
        (FAULTS, {"p0-attribute": "System"}, "blind to the system"),
        (FAULTS, {"p0-name": "Source"}, "Panel 1 has no column"),
        (CODEBOOK, {"r0-key": "good"}, "A pass rate needs a key, and the codes"),
        (CODEBOOK, {"r0-key": "good", "r0-label": "hom"}, "Did you mean 'home'?"),
        (RUBRIC, {"rubric-used": ""}, "needs a field or a rubric"),
    ],
)
def test_an_error_is_clear_and_loses_nothing(edit, source, typed, error):
    reply = edit(source, typed)
    assert error in read(reply) and Study.objects.get().version.number == 1
    shown = Inputs(reply).values
    assert {name: shown.get(name, "") for name in typed} == typed


@pytest.mark.parametrize("choice", ["(form)", "(pass)", "(rating)", "(multiple)", "(rubric)"])
def test_each_example_of_a_new_study_opens_in_the_form(study, client, choice):
    lead = make_member(study, "ann", "lead")
    User.objects.update(is_operator=True)
    reply = sign_in(client, lead).post("/new-study/", {"name": "mine", "codebook": choice}, follow=True)
    assert Inputs(reply).values["name"] == Study.objects.get(name="mine").codebook.name != ""


def test_the_api_describes_each_kind_to_a_coder(db):
    coder = make_member(make_study(codebook=SCORE + FAULTS + PANEL + RUBRIC), "cy")
    book = api_client(coder).get("/api/v1/studies/trial/codebook/").json()
    assert [(f["range"], f["multiple"], f["codes"]) for f in book["fields"]] == [
        ([-10, 10], False, []),
        (None, True, ["A", "B", "C"]),
    ]
    assert book["rubric"] and book["panels"] == [{"attribute": "reference", "name": "Reference answer"}]


def rated(source, *codes):
    response = add(make_study(codebook=source), "i1", "Is kind.")
    for number, code in enumerate(codes):
        rate(response, f"coder{number}", code)
    return response.study


def read_finals():
    ledger = Ledger(Study.objects.get())
    field = ledger.codebook.primary
    return [field.decode(value) if value >= 0 else None for value in ledger.finals(field).labels]


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("old", "code", "new", "words"),
    [
        (SCORE, "7", SCORE.replace(" 10]", " 100]"), "now any number from -10 to 100, in place of -10 to 10"),
        (STARS, "5", STARS.replace("5]", "5, 6]"), "moves an end of the scale"),
        (FAULTS, "[]", FAULTS.replace('"C"', '"C", "D"'), "would wrongly read"),
        (FAULTS.replace("true", "false"), "A", FAULTS, "now several labels at once, in place of one label"),
        (RUBRIC, grades("met"), CODEBOOK, "Removed the rubric"),
    ],
)
def test_ratings_that_would_be_misread_are_set_aside_and_come_back(db, old, code, new, words):
    study = rated(old, code)
    before, revision = read_finals(), check_revision(study, new)
    assert words in " ".join(revision.changes) and "1 rating by 1 coder" in revision.set_aside and not revision.can_keep
    with pytest.raises(Refusal, match="just added and earlier answers still mean the same"):
        revise_codebook(study, new, keep_labels=True)
    revise_codebook(study, new)
    assert read_finals() == [None] != before
    revise_codebook(study, study.history[0])
    assert read_finals() == before


@pytest.mark.parametrize(
    ("old", "codes", "new", "words", "unused"),
    [
        (SCORE, ["1", "1", "2"], SCORE.replace("= 3", "= 1"), "tolerance of score is now 1, in place of 3", []),
        (SCORE, ["1", "3"], SCORE.replace("= 3", "= 1"), "A wider spread", ["1 final label"]),
        (FAULTS, ["A;C"], FAULTS.replace('"A", "B", "C"', '"C", "B", "A"'), "Moved labels", []),
        (DEFERRED.replace("true", "false"), ["later"], DEFERRED, "“later” of urgency off the scale", []),
        (STARS, ["2"], STARS + PANEL, "Raters now see the panel reference", []),
        (RUBRIC, [grades("met")], RUBRIC + 'key = "mine"\n', "Changed the key of the rubric’s score", []),
    ],
)
def test_other_changes_keep_the_ratings(db, old, codes, new, words, unused):
    revision = check_revision(rated(old, *codes), new)
    assert words in revision.changes[0] and (len(revision.changes), revision.set_aside) == (1, unused)


def test_a_label_off_the_scale_can_be_added_keeping_the_work(db):
    revision = check_revision(study := rated(CODEBOOK, "now"), DEFERRED)
    assert revision.can_keep and "The scale is now home < visit < now." in revision.changes[0]
    revise_codebook(study, DEFERRED, keep_labels=True)
    assert read_finals() == ["now"]


def test_a_review_says_what_the_items_lack(study):
    rate(make_response(study, attributes={"reference": "The response's own."}), "ann", "now")
    notes = " ".join(check_revision(study, CODEBOOK + PANEL + RUBRIC).notes)
    assert all(words in notes for words in ("No item has “reference”", "No item has criteria", "made without this"))


def test_gold_and_old_grades_are_not_given_another_meaning(db):
    own = STARS.replace("interval", "ordinal")
    study = make_study(codebook=own + '[[criteria]]\nkey = "criterion_1"\n')
    make_response(study, gold="3")
    with pytest.raises(Refusal, match="has gold labels"):
        revise_codebook(study, STARS)
    revise_codebook(study, own)
    with pytest.raises(Refusal, match="would be misread"):
        revise_codebook(study, own + RUBRIC)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        (SCORE.replace("[-10, 10]", "[5]"), "range: this must be two numbers"),
        (SCORE.replace("[-10, 10]", "[1, 2, 3]"), "range: this must be two numbers"),
        (SCORE.replace("= 3", '= "wide"'), "tolerance: this must be a number"),
        (FAULTS + "tolerance = 1\n", 'tolerance: this key needs scale = "interval"'),
        (FAULTS + 'scale = "ordinal"\n', "several labels has no `scale`"),
        (SCORE + "multiple = true\n", "cannot be both"),
        (FAULTS.replace("true", '"yes"'), "multiple: this must be true or false"),
        (CODEBOOK.replace("ordinal", "intervall"), '"nominal", "ordinal" or "interval"'),
        ("rubric = true\n", "rubric: this must be a table"),
    ],
)
def test_a_fault_in_a_file_is_named(source, error):
    with pytest.raises(Refusal) as refusal:
        parse_codebook(source)
    assert error in str(refusal.value)
