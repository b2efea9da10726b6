from typing import Any

from mapping.command import LocalCommand
from mapping.mappers.rules import map_rules


class Command(LocalCommand):
    help = 'Read the label that each response states, for fields with a line such as stated = "## Answer:".'
    example = "adjudica map-rules audit stated"

    def handle(self, **options: Any) -> None:
        self.report(map_rules(self.read_request(options)))
