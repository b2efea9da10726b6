import pytest

from annotation.models import Pick, Round
from tests import builders
from tests.annotation.importing.reading import labels_of


@pytest.mark.thorough
def test_both_exports_together_restore_the_labels(run, tmp_path):
    codebook = builders.CODEBOOK + builders.SECOND_FIELD
    source = builders.make_study("source", codebook)
    agreed, disputed, waiting = builders.make_responses(source)
    builders.make_response(source, "i9", text="", failure="Timeout")
    round = Round.objects.create(study=source, name="main")
    for response, codes in ((agreed, ["now", "now"]), (disputed, ["now", "home"]), (waiting, ["visit"])):
        Pick.objects.create(round=round, response=response)
        for name, code in zip(("ana", "ben"), codes, strict=False):
            builders.rate(response, name, {"urgency": code, "tone": "calm"}, round=round)
    builders.decide(disputed, "visit")
    builders.rate(agreed, "gpt", {"urgency": None, "tone": "calm"}, "mapper", failure="Refused")
    for extension in ("csv", "jsonl", "xlsx"):
        copy = builders.make_study(extension, codebook)
        for layout in ("long", "wide"):
            run("export", "source", "--format", layout, "--output", path := tmp_path / f"{layout}.{extension}")
            run("import", copy.name, path, *(["--coder", "ana=ana"] if layout == "wide" else []))
        assert copy.responses.filter(text=waiting.text).count() == 1
        for name in ("final", "ana", "ben", "gpt"):
            for key in ("urgency", "tone"):
                assert labels_of(copy, name, key) == labels_of(source, name, key)


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_a_field_that_applies_only_to_some_responses_comes_back(run, tmp_path, layout):
    codebook = builders.CODEBOOK + builders.SECOND_FIELD + 'only = { topic = ["-pain"] }\n'
    source, copy = (builders.make_study(name, codebook) for name in ("source", "copy"))
    for item, topic, more in (("i1", "-pain", {"tone": "calm"}), ("i2", "rash", {})):
        response = builders.make_response(source, item, attributes={"topic": topic})
        builders.rate(response, "ana", {"urgency": "now", **more})
    run("export", "source", "--format", layout, "--output", path := tmp_path / "out.csv")
    run("import", "copy", path, *(["--coder", "ana=ana"] if layout == "wide" else []))
    assert labels_of(copy, "ana", "tone") == labels_of(copy, "final", "tone") == ["calm", None]
    assert labels_of(copy, "ana", "urgency") == ["now", "now"]


def test_a_rater_with_many_fields_is_described_briefly(run, write):
    fields = "".join(builders.SECOND_FIELD.replace("tone", f"f{n}") for n in range(6))
    builders.make_study("many", builders.CODEBOOK + fields)
    file = write([{"item": "1", "ana": "now", **{f"ana.f{n}": "calm" for n in range(6)}}])
    assert "column 'ana' + 'ana.f0' + 5 more\n" in run("import", "many", file, "--coder", "ana=ana")
