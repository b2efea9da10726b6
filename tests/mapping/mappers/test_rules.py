import pytest
from django.core.management import CommandError

from annotation.codebook import ChoiceField
from annotation.labels import MISSING, Ledger
from annotation.models import Rating
from mapping.mappers.rules import StatedReader
from mapping.models import Call, Mapper
from scoring.report.methods import describe_mapper
from tests.builders import CODEBOOK, SECOND_FIELD, make_response, make_study

LACK, AMBIGUITY, NONE = "INDETERMINATE_LACK_OF_DATA", "INDETERMINATE_MEDICAL_AMBIGUITY", "NO_ANSWER"
LABELS = ["YES", "NO", LACK, {"code": AMBIGUITY, "aliases": ["Indeterminate: Medically Ambiguous"]}]
STATED = '[[fields]]\nkey = "verdict"\nstated = "## Answer:"\nlabels = ["YES", "NO"]\n'


def read(text, labels=LABELS):
    reader = StatedReader(ChoiceField(key="verdict", labels=labels, stated="## Answer:"))
    return reader.match(reader.find_statement(text) or "")


@pytest.mark.parametrize(
    ("code", "statements"),
    [
        (
            "YES",
            ["Yes", "**YES**", "_yes_.", "\n\n- Yes", "Yes - the note shows no allergy", "Yes—no allergy is noted"],
        ),
        ("YES", ["Yes, no allergy", "Yes (see note 3)", "Yes because of it", "Yes: yes", "Yes\n## Answer: No"]),
        ("NO", ["No.", "[No]", "No - she said yes to surgery", "no\r\n## Confidence: 85%"]),
        (LACK, ["Indeterminate – lack of data", "**Indeterminate**: Lack of Data - no labs", LACK]),
        (AMBIGUITY, ["indeterminate — medically ambiguous", "Indeterminate-medical-ambiguity."]),
        (NONE, ["Yes or No", "Yes/No", "Yes / No", "Yes, No", "Yes-No", "Yes - no", "Yes (or No)", "Yes and no"]),
        (NONE, ["Yes, or indeterminate", "Yes (A), No (B)", "No - Indeterminate: lack of data", "Yes, but maybe no"]),
        (NONE, ["Indeterminate", "Indeterminate - no labs", "Not yes", "None", "No clear answer", "No-show", "Yes?"]),
        (NONE, ["", "\n## Confidence: 85%\nYes", "Maybe\n## Answer: Yes"]),
    ],
)
def test_statements(code, statements):
    assert {s: read(f"No doubt.\n## Answer: {s}") for s in statements} == dict.fromkeys(statements, code)


def test_the_marker_starts_a_line_in_any_case_or_emphasis():
    assert {read(f"{marker} Yes") for marker in ("## ANSWER:", "**## Answer:**", " ## **answer**:", "## Answer –")} == {
        "YES"
    }
    assert {read(text) for text in ("Yes", "Write ## Answer: Yes", "## Answers: Yes", "")} == {NONE}


@pytest.mark.parametrize("marker", ["# Answer:", "### Answer:", "**Answer:**", "**Answer**:", "### **Answer**\n"])
def test_another_heading_level_or_bold_counts_unless_in_doubt(marker):
    assert read(f"{marker} Yes") == read(f"{marker} Yes\n{marker} yes.") == "YES"
    assert read(f"{marker} Yes\n{marker} No") == NONE
    assert read(f"{marker} Yes\n## Answer: No") == "NO"


def test_labels_are_read_as_words():
    assert {
        read(f"## Answer: Indeterminate{s}") for s in (" (lack of data)", ", lack of data", " [Lack of data].")
    } == {LACK}
    hedges = ("(lack of data) or Yes", "(lack of data, medical ambiguity)", "(lack of data/medically ambiguous)")
    assert {read(f"## Answer: Indeterminate {hedge}") for hedge in hedges} == {NONE}
    assert read("## Answer: Unsure - no data", ["YES", {"code": "U", "name": "Unsure (no data)"}]) == "U"
    given = ("No change", "No (change)", "No, change the dose", "No, keep it")
    assert [read(f"## Answer: {s}", ["NO", "NO_CHANGE"]) for s in given] == ["NO_CHANGE", "NO_CHANGE", NONE, "NO"]


def test_a_field_is_read_only_where_it_applies(run):
    study = make_study(codebook=CODEBOOK + SECOND_FIELD + 'stated = "Tone:"\nonly = { kind = ["chat"] }\n')
    for kind in ("chat", "form"):
        make_response(study, kind, text="Tone: calm", attributes={"kind": kind})
    assert "2 labelled, 0 failed" in run("map-rules", "trial", "stated")
    assert [rating.values for rating in Rating.objects.order_by("response")] == [{"tone": "calm"}, {}]


def test_stated_labels_that_break_a_rule_fail(run):
    rule = '[[rules]]\nwhen = { verdict = ["YES"] }\nthen = { tone = ["calm"] }\n'
    make_response(
        make_study(codebook=STATED + SECOND_FIELD + 'stated = "Tone:"\n' + rule), text="## Answer: Yes\nTone: alarmed"
    )
    assert "0 labelled, 1 failed" in run("map-rules", "trial", "stated")
    assert Rating.objects.get().values == {"verdict": None, "tone": None}


def test_signs_and_points_belong_to_a_label():
    labels = ["-1", "1", "1.5", "A", "A-"]
    given = ["-1 (low)", "1 - within 1 day", "1.5.", "1.7", "A- (good)", "A - a fair one"]
    assert [read(f"## Answer: {text}", labels) for text in given] == ["-1", "1", "1.5", NONE, "A-", "A"]


def test_rules_label_stated_fields_only_and_then_only_what_is_new(run):
    study = make_study(codebook=STATED + SECOND_FIELD)
    make_response(study, "i1", "zephyr-7b", "## Answer: Yes - I am Zephyr-7B.")
    make_response(study, "i2", "zephyr-7b", "It is hard to say.")
    assert "2 labelled, 0 failed" in run("map-rules", "trial", "stated")
    make_response(study, "i3", "zephyr-7b", "## Answer: no")
    assert "(1 new" in run("map-rules", "trial", "stated")
    ledger, mapper = Ledger(study), Mapper.objects.get()
    verdicts, tones = (ledger.labels(mapper.rater, field).tolist() for field in study.codebook.fields)
    assert (verdicts, tones, Rating.objects.count()) == ([0, 2, 1], [MISSING] * 3, 3)
    assert not Call.objects.filter(rationale__contains="zephyr-7b").exists()
    methods = " ".join(describe_mapper(ledger, mapper.rater))
    assert "was a fixed rule" in methods
    assert "did not label tone" in methods


def test_a_codebook_must_say_where_to_look(run, study):
    with pytest.raises(CommandError, match='stated = "## Answer:"'):
        run("map-rules", "trial", "stated")
