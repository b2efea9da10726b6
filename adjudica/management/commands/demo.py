import threading
import webbrowser
from argparse import ArgumentParser
from typing import Any

from adjudica.demo import STUDIES, load_demo
from adjudica.server import add_port, serve
from annotation import command
from annotation.accounts.credentials import link_address, make_link


class Command(command.Command):
    help = "Load a synthetic study, serve it, and print a sign-in link. Needs no key and no network."
    example = "adjudica demo --no-browser"

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_port(parser)
        parser.add_argument("--no-browser", action="store_true", help="only print the link")

    def handle(self, *, port: int, no_browser: bool, **options: Any) -> None:
        lead = load_demo(STUDIES)

        def announce(address: str) -> None:
            link = link_address(make_link(lead))
            self.say("The demo is synthetic: a model wrote its text, and its coders and mapper are simulated.")
            self.say(f"Open this link to sign in as {lead.username} (Ctrl-C stops the server):\n{link}")
            if not no_browser:  # a text browser would block
                threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

        serve("127.0.0.1", port, announce)
