import io

import pytest
from django.core.management import call_command

from tests.builders import make_responses


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.sampled(1)
@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_long_commands_draw_a_bar_only_on_a_terminal(study, tmp_path, monkeypatch, stream):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.chdir(tmp_path)
    make_responses(study)
    for line, stage in {
        "export trial --format wide --output x.csv": "Writing responses",
        "import trial x.csv": "0:00:0",
        "archive trial --output x.adjudica": "Hashing",
        "unarchive x.adjudica --as copy": "Hashing",
    }.items():
        output, errors = io.StringIO(), stream()
        call_command(*line.split(), stdout=output, stderr=errors)
        assert stage in errors.getvalue() if stream is Terminal else not errors.getvalue()
        assert "\x1b" not in output.getvalue()
