import re
import socket
from urllib.request import urlopen

import pytest
from django.core.management import get_commands

from adjudica.cli import COMMANDS, usage
from tests.product import Product


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    return Product(tmp_path_factory.mktemp("cli"))


def test_help_lists_every_command():
    ours = {name for name, app in get_commands().items() if app in ("adjudica", "annotation", "mapping", "scoring")}
    assert ours | {"migrate"} == set(COMMANDS)
    lines = usage().splitlines()
    assert set(re.findall(r"[a-z-]+", " ".join(line for line in lines if line.startswith(" ")))) >= set(COMMANDS)
    assert len(lines) <= 30 and max(map(len, lines)) < 80


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["scor"], 2, "Did you mean 'score'?"),
        (["sample", "x", "r"], 2, "--all"),
        (["score", "absent"], 1, "There is no study 'absent'"),
        (["create", "x", "--codebook", "carebench"], 1, "Did you mean 'care-bench'?"),
    ],
)
def test_exit_status_and_message(product, arguments, status, words):
    result = product.attempt(*arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert words in result.stderr and "Traceback" not in result.stderr


@pytest.mark.thorough
def test_a_busy_port_is_named(product):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = product.attempt("serve", "--port", taken.getsockname()[1])
    assert result.returncode == 1 and "Choose another --port" in result.stderr


@pytest.mark.thorough
def test_the_demo_serves_and_prints_a_link(product):
    with product.serve("demo", "--no-browser") as server, urlopen(server.link) as page:
        assert b"Choose a password" in page.read()
