"""The base of every `adjudica` command."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from annotation.errors import Refusal
from annotation.models import Study
from annotation.storage.database import prepare_database
from annotation.text import printable, split_names

_DJANGO_OPTIONS = {
    "--version",
    "--verbosity",
    "--settings",
    "--pythonpath",
    "--traceback",
    "--force-color",
    "--no-color",
}


class Command(BaseCommand):
    """Readies the database, and turns a refusal into a message and exit status 1."""

    example = ""
    requires_system_checks: list[str] = []
    suppressed_base_arguments = _DJANGO_OPTIONS

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        epilog = "example:\n  " + self.example.strip().replace("\n", "\n  ")
        return super().create_parser(
            prog_name, subcommand, epilog=epilog, formatter_class=RawDescriptionHelpFormatter, **kwargs
        )

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            self.prepare()
            return super().execute(*args, **options)
        except Refusal as refusal:
            self._stop(str(refusal))
        except DatabaseError as error:
            self._stop(f"The database could not do this: {error}. Check that it is reachable and its disk is not full.")
        except ObjectDoesNotExist:
            if not (name := options.get("study")) or Study.objects.filter(name=name).exists():
                raise
            self._stop(f"The study {name} has been deleted.")
        except KeyboardInterrupt:
            self._stop("Stopped.")
        except BrokenPipeError:  # as in `adjudica score ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return None

    def prepare(self) -> None:
        prepare_database()

    def _stop(self, message: str) -> None:
        if not getattr(self, "_called_from_command_line", False):
            raise CommandError(message)
        self.warn(message)
        sys.exit(1)

    def say(self, text: str = "") -> None:
        self.stdout.write(printable(text))

    def warn(self, text: str) -> None:
        self.stderr.write(printable(text), style_func=str)


def add_study(parser: ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", help="the study's name")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def attribute_value(text: str) -> tuple[str, str]:
    if "=" not in text:
        raise ArgumentTypeError(f"{text!r} is not ATTRIBUTE=VALUE")
    name, _, value = text.partition("=")
    return name, value


def comma_list(text: str) -> list[str]:
    if not (names := split_names(text)):
        raise ArgumentTypeError("give one name, or several with commas between them")
    return names
