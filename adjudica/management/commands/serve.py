import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.db import connection

from adjudica.server import add_port, serve
from annotation import command
from annotation.accounts.credentials import link_address, make_link
from annotation.accounts.members import find_unclaimed_operator


class Command(command.Command):
    help = "Run the web server. The first time, it prints a sign-in link for the operator."
    example = "adjudica serve --port 8000"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default 127.0.0.1, which only this machine can reach")
        add_port(parser)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        if connection.vendor != "sqlite" and not os.environ.get("ADJUDICA_SECRET_KEY"):
            self.warn("Several machines need one ADJUDICA_SECRET_KEY. It is not set, so this one uses its own key.")
        serve(host, port, self._announce)

    def _announce(self, address: str) -> None:
        self.say(f"Adjudica is at {address} (Ctrl-C stops it).")
        # Under the systemd unit, a link that no one can read would end the one that `adjudica operator` printed.
        if (operator := find_unclaimed_operator()) and not _output_is_discarded():
            self.say(f"Open this one-time link to set the password of {operator.username}. It replaces earlier ones:")
            self.say(link_address(make_link(operator)))


def _output_is_discarded() -> bool:
    return os.name == "posix" and os.path.samestat(os.fstat(1), Path(os.devnull).stat())
