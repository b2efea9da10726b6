import threading
import webbrowser
from argparse import ArgumentParser
from typing import Any

from django.urls import reverse

from adjudica.demo import HEADLINE, STUDIES, describe_point, load_demo
from adjudica.server import add_port, serve
from annotation import command
from annotation.accounts.credentials import link_address, make_link
from annotation.studies import find_study
from annotation.views.accounts import DEMO_LINKS


class Command(command.Command):
    help = "Load a synthetic study of each kind, serve them, and print a sign-in link. Needs no key and no network."
    example = "adjudica demo --no-browser"

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_port(parser)
        parser.add_argument("--no-browser", action="store_true", help="only print the link")

    def handle(self, *, port: int, no_browser: bool, **options: Any) -> None:
        lead = load_demo(STUDIES)
        point = describe_point(find_study(HEADLINE))

        def announce(address: str) -> None:
            link = link_address(secret := make_link(lead))
            DEMO_LINKS[secret] = reverse("summary", args=[HEADLINE])
            self.say("The demo is synthetic: a model wrote its text, and its coders and judges are simulated.")
            self.say(point)
            self.say(f"Open this link to sign in as {lead.username} (Ctrl-C stops the server):\n{link}")
            if not no_browser:  # a text browser would block
                threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

        serve("127.0.0.1", port, announce)
