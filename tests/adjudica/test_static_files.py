import gzip

import pytest
from django.conf import settings

SCRIPT, GZIP = "/static/desk.js", {"Accept-Encoding": "gzip, br"}
SOURCE = (settings.STATICFILES_DIRS[0] / "desk.js").read_bytes()


def test_a_script_is_compressed_for_a_browser_that_accepts_it(client):
    packed, plain = client.get(SCRIPT, headers=GZIP), client.get(SCRIPT)
    assert gzip.decompress(packed.content) == plain.content == SOURCE
    assert int(packed["Content-Length"]) == len(packed.content) < len(SOURCE) / 2
    assert (packed["Content-Encoding"], plain.get("Content-Encoding")) == ("gzip", None)
    assert packed["Vary"] == plain["Vary"] == "Accept-Encoding"
    assert packed["Content-Type"].startswith("text/javascript")


def test_a_compressed_script_is_not_sent_twice(client):
    tag = client.get(SCRIPT, headers=GZIP)["ETag"]
    assert client.get(SCRIPT, headers=GZIP | {"If-None-Match": tag}).status_code == 304


@pytest.mark.django_db
def test_a_range_and_a_head_are_of_the_file_itself(client):
    assert b"".join(client.get(SCRIPT, headers=GZIP | {"Range": "bytes=0-999"})) == SOURCE[:1000]
    assert int(client.head(SCRIPT, headers=GZIP)["Content-Length"]) == len(SOURCE)


@pytest.mark.django_db
def test_a_page_with_a_secret_is_not_compressed(client):
    page = client.get("/account/", headers=GZIP, follow=True)
    assert b"csrfmiddlewaretoken" in page.content
    assert "Content-Encoding" not in page
