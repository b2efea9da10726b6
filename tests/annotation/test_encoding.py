import gzip

import pytest
from django.core.management import CommandError

from annotation.encoding import decode_text
from annotation.errors import Refusal
from annotation.models import Response
from annotation.tables.source import CHUNK
from tests.annotation.tables.reading import load, save

WESTERN = ["é", "€", "38.5 °C naïve", "µg ± ½ §", "„Fuß“", "“é” – …", "Þórður æði", "ÉÈÀ", "™©®", "plain"]
WESTERN += ["é CAFÉ’s", "«\xa0voilà\xa0»", "“aquí…”", "é 2×½"]
ANY = [*WESTERN, "😀😀", "\x1b[0m é", "a\0b", "Ã©", "Температура", "胸が痛いです" * 500, "charset=cp1252 é"]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]
BYTE_ORDERS = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", [*UNICODE, *BYTE_ORDERS, "cp1252"])
def test_short_texts_are_read_rightly(encoding):
    for word in WESTERN if encoding == "cp1252" else ANY:
        for text in (f"id,label\n1,{word}", f"id,label\n1,{word}\n"):
            assert decode_text(text.encode(encoding), "x") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_first_accent_late_in_a_large_file(tmp_path, encoding):
    text = "item,response\n" + f"1,{'x' * 999}\n" * 3000 + "2,Take 38.5 °C as naïve\n"
    rows, notices = load(save(tmp_path, gzip.compress(text.encode(encoding))))
    assert rows[-1] == ["2", "Take 38.5 °C as naïve"]
    name = {"utf-8": None, "cp1252": "Windows-1252", "utf-16": "UTF-16"}[encoding]
    assert notices == (
        f"x.csv, line 3002: the text is not UTF-8, so the file was read as {name}. Check accents and symbols, "
        "such as '°C', 'naïve' on this line. If they are wrong, name its encoding with --encoding NAME."
        if name
        else ""
    )


@pytest.mark.parametrize("encoding", ["utf-8", *BYTE_ORDERS])
def test_emoji_anywhere_near_the_start(encoding):
    for text in ("a" * length + "😊😀\n" for length in range(520)):
        assert decode_text(f"\ufeff{text}".encode(encoding), "x") == text


@pytest.mark.parametrize("encoding", BYTE_ORDERS)
def test_wide_text_needs_no_byte_order_mark(study, run, tmp_path, encoding):
    run("import", study.name, save(tmp_path, "item,response\n1,naïve\n".encode(encoding)))
    assert Response.objects.get().text == "naïve"


@pytest.mark.parametrize("gap", [1, 600, CHUNK - len("a,b\n1,café\n2,") - 1])
@pytest.mark.parametrize("word", ["é", "’", "”", "😀", "ł", "się", "μg", "≥", "Температура", "胸が痛い"])
def test_mixed_encodings_are_refused_at_the_line_that_is_not_utf8(tmp_path, word, gap):
    content = "a,b\n1,café\n".encode("cp1252") + f"2,{'x' * gap}{word}\n".encode()
    with pytest.raises(Refusal, match=r"x\.csv, line 2: .*UTF-8"):
        load(save(tmp_path, content))
    with pytest.raises(Refusal, match=r"x, line 2: .*UTF-8"):
        decode_text(content, "x")


def test_a_named_encoding_is_not_doubted(tmp_path):
    assert load(save(tmp_path, "a,b\né,Ã©\n".encode("cp1252")), encoding="cp1252")[0][1] == ["é", "Ã©"]


def test_other_accents_show_in_the_words_to_check(tmp_path):
    _, notices = load(save(tmp_path, "a,b\n1,Gorączka\n".encode("cp1250")))
    assert "line 2: the text is not UTF-8" in notices
    assert "'Gor¹czka' on this line. If they are wrong, name its encoding" in notices


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("Температура", "cp1251"),
        ("יש לי כאב ראש", "cp1255"),
        ("لدي صداع", "cp1256"),
        ("Πυρετός", "cp1253"),
        ("すぐに医師に相談してください", "shift-jis"),
        ("やすんでね", "shift-jis"),
        ("请立即就医", "gbk"),
        ("병원에 가세요", "euc-kr"),
    ],
)
def test_another_script_is_refused_until_its_encoding_is_named(tmp_path, word, encoding):
    path = save(tmp_path, f"a,b\n1,{word}\n".encode(encoding))
    with pytest.raises(Refusal, match="line 2: the text is neither UTF-8 nor Windows-1252"):
        load(path)
    assert load(path, encoding=encoding)[0][1] == ["1", word]


@pytest.mark.parametrize(
    "text", ["jäääär", "là\xa0»\xa0–\xa0«\xa0Été", "þýðing", "á é í ó ú: áéíóú", "±½°", "•••••", "¿¡¿¡¿¡Él!"]
)
def test_western_text_with_many_marks_is_no_other_script(text):
    assert decode_text(text.encode("cp1252"), "x") == text


@pytest.mark.parametrize("shift", range(-4, 1))
def test_a_character_across_two_reads(shift):
    text = "a" * ((1 << 16) + shift) + "😀" * 2000
    assert decode_text(text.encode(), "x") == text


@pytest.mark.parametrize("text", ["# ±5 °C\n", "# ¿Sí?\n", "# €\n", "§3", "½"])
def test_a_few_symbols_are_not_taken_for_another_alphabet(text):
    assert decode_text(text.encode("cp1252"), "x") == text


def test_half_an_emoji_is_replaced_and_reported(tmp_path):
    rows, notices = load(save(tmp_path, "a,b\n1,é\n2,\ud83d\n".encode(errors="surrogatepass")))
    assert rows[1:] == [["1", "é"], ["2", "\ufffd"]]
    assert "line 3: a NUL character or half" in notices


def test_a_damaged_character_is_refused_with_its_line():
    with pytest.raises(Refusal, match="x, line 2: the file is UTF-8, but"):
        decode_text("é\n".encode() + b"\xff", "x")


@pytest.mark.parametrize(("text", "encoding"), [("胸が痛いです。", "Shift-JIS"), ("Насморк", "cp866")])
def test_other_encodings_are_refused_until_they_are_named(study, run, tmp_path, text, encoding):
    path = save(tmp_path, f"item,response\n1,{text}\n".encode(encoding))
    with pytest.raises(CommandError, match=r"neither UTF-8 nor Windows-1252.*--encoding NAME"):
        run("import", study.name, path)
    run("import", study.name, path, "--encoding", encoding)
    assert Response.objects.get().text == text


@pytest.mark.parametrize("encoding", ["utf-8", "UTF-8-SIG", "utf-16-le"])
def test_a_named_encoding_drops_the_byte_order_mark(tmp_path, encoding):
    content = '\ufeff"a,b",c\n1,é\n'.encode(encoding.removesuffix("-SIG"))
    assert load(save(tmp_path, content), encoding=encoding)[0] == [["a,b", "c"], ["1", "é"]]


@pytest.mark.parametrize("encoding", ["klingon", "zlib", "rot13", "punycode", "a\0", "ascii", "utf-16", "utf-32"])
def test_a_wrong_name_is_refused(tmp_path, encoding):
    with pytest.raises(Refusal, match=r"no encoding|line \d: the file is"):
        load(save(tmp_path, "a,b\n1,é\n"), encoding=encoding)
