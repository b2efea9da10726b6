import pytest

from annotation.codebook import parse_codebook, read_codebook_text
from annotation.errors import Refusal
from annotation.studies import built_in_codebooks, load_codebook
from tests.builders import CODEBOOK


def field(labels):
    return parse_codebook(f'[[fields]]\nkey = "f"\nlabels = {labels}').primary


@pytest.mark.parametrize("name", built_in_codebooks())
def test_built_in_codebooks_load(name):
    assert parse_codebook(load_codebook(name)).fields


@pytest.mark.parametrize("spelling", ["0A", " ask ", "0a_no_escalation_info_needed"])
def test_spellings_of_a_label(spelling):
    assert parse_codebook(load_codebook("care-bench")).primary.match(spelling) == "0A_NO_ESCALATION_INFO_NEEDED"


def test_numbers_and_null_words_are_labels():
    assert [field('[0, 1, "None"]').match(text) for text in ("1.0", "none", "2")] == ["1", "None", None]


def test_gold_with_slashes():
    assert field('["C", "D"]').parse_gold("d / C") == ["C", "D"]
    assert field('["C", "D", "C/D"]').parse_gold("C/D") == ["C/D"]
    assert field('["N/A", "yes"]').parse_gold("yes/N/A") == ["N/A", "yes"]
    with pytest.raises(Refusal, match="'E' is not a label"):
        field('["C", "D"]').parse_gold("C/E")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('scale = "ordinal"', "scale = ordinal", "line 7"),
        ("scale =", "scael =", "fields 1 scael: unknown key. Did you mean 'scale'"),
        ('"ordinal"', '"interval"', "are numbers, and 'home' is not one"),
        ('code = "visit"', 'code = "HOME"', "'home' appears twice"),
        ('name = "Appointment"', 'name = "Now"', "could mean the label"),
        ('code = "visit"', 'code = "no answer"', "reserved"),
        ('gold = ["now"]', 'gold = ["nwo"]', "Did you mean 'now'"),
        ('key = "missed"', 'key = "accuracy"', "built in"),
    ],
)
def test_faults_name_their_cause(old, new, words):
    with pytest.raises(Refusal, match=words):
        parse_codebook(CODEBOOK.replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows(tmp_path, encoding):
    (tmp_path / "c.toml").write_text(CODEBOOK.replace("No visit.", "38.5 °C"), encoding, newline="\r\n")
    assert parse_codebook(read_codebook_text(tmp_path / "c.toml")).primary.labels[0].definition == "38.5 °C"


def test_a_word_processors_spaces_are_read_and_its_quotes_are_named():
    typed = CODEBOOK.replace(" = ", "\xa0=\u202f").replace("next step", "next\xa0step")
    codebook = parse_codebook(typed)
    assert (codebook.fields, codebook.instructions) == (parse_codebook(CODEBOOK).fields, "Code the next\xa0step.")
    with pytest.raises(Refusal, match=r"Line 6 has '“' \(left double quotation mark\)"):
        parse_codebook(CODEBOOK.replace('"urgency"', "“urgency”").replace("next step", "“next” step"))
