from argparse import ArgumentParser
from typing import Any

from annotation import command
from annotation.accounts.credentials import LINK_LIFE, link_address, live_links, make_link
from annotation.accounts.members import disable_user, find_user, make_operator
from annotation.models import User


class Command(command.Command):
    help = "Make a person an operator of this server, and print a link that sets their password."
    example = "adjudica operator admin"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="USER")
        parser.add_argument("--disable", action="store_true", help="instead, shut this account, whoever's it is")

    def handle(self, *, user: str, disable: bool, **options: Any) -> None:
        if disable:
            disable_user(find_user(user))
            self.say(f"{user} can no longer sign in or use a token.")
            return
        if User.objects.filter(username__iexact=user, is_operator=False).exists():
            self.warn(f"{user} already had an account. Its password, links and tokens have ended.")
        elif live_links().filter(user__username__iexact=user).exists():
            self.warn("Their earlier link no longer works.")
        link = link_address(make_link(make_operator(user)))
        self.say(f"{user} is an operator. This link sets their password, and works once, for {LINK_LIFE.days} days:")
        self.say(link)
