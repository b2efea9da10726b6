from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.accounts.credentials import make_token
from annotation.accounts.members import find_user


class Command(command.Command):
    help = "Print a new API token, which may do all that its user may. It is shown only this once."
    example = "adjudica token coder1"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="USER")

    def handle(self, *, user: str, **options: Any) -> None:
        self.say(make_token(find_user(user)))
