from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.accounts.credentials import LINK_LIFE, link_address, live_links, make_link
from annotation.accounts.members import admit, ensure_user
from annotation.models import Role
from annotation.studies import find_study, locking


class Command(command.Command):
    help = "Make a person a member of a study, and print a link that sets their password. Run it again for a reset."
    example = "adjudica invite triage coder1 --role coder"

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_study(parser)
        parser.add_argument("user", metavar="USER", help="the name that they sign in with")
        parser.add_argument("--role", required=True, choices=Role.values)

    def handle(self, *, study: str, user: str, role: str, **options: Any) -> None:
        with locking(found := find_study(study)):
            admission = admit(found, ensure_user(user), role)
            person = admission.member.user
            replaces, secret = live_links().filter(user=person).exists(), make_link(person)
        for notice in admission.notices:
            self.warn(notice)
        if replaces:
            self.warn("Their earlier link no longer works.")
        if person.has_usable_password():
            self.warn("They already have a password, and need the link only to reset it, which also ends their tokens.")
        self.say(f"{admission.summary} This link works once, for {LINK_LIFE.days} days:")
        self.say(link_address(secret))
