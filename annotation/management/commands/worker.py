from argparse import ArgumentParser
from importlib.util import find_spec
from typing import Any

from django.conf import settings

from annotation import command
from annotation.errors import Refusal
from annotation.jobs.background import working_in_background


class Command(command.Command):
    help = "Do background work (mapper runs, generation, imports) that comes through ADJUDICA_BROKER_URL."
    example = "adjudica worker --jobs 4"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--jobs", type=command.positive, default=4, metavar="N", help="at once (default 4)")

    def handle(self, *, jobs: int, **options: Any) -> None:
        if not settings.BROKER_URL or not find_spec("celery"):
            raise Refusal(
                "A worker needs ADJUDICA_BROKER_URL and the `celery` extra. Without them, `serve` does the work."
            )
        from celery import signals

        from annotation.jobs.tasks import app

        def announce(**ignored: Any) -> None:
            self.say("The worker is ready.")
            self.stdout.flush()

        signals.worker_ready.connect(announce)
        # Threads, because the work waits on the network, and so that it ends with this one process.
        worker = app.Worker(
            pool_cls="threads", concurrency=jobs, quiet=True, loglevel="WARNING", without_heartbeat=True
        )
        with working_in_background(as_worker=True):
            worker.start()
