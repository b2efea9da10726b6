"""Long work that outlives a request.

What is to be done lives in the database. Each module in `settings.BACKGROUND_WORK` has `list_pending() -> list[int]`,
the ids of unfinished jobs, and `carry_out(id)`, which must be safe to call again after a crash, and for a finished job.
A job's lock dies with its worker, so the next sweep takes it over. With a broker, sweeps hand jobs to Celery.
"""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from annotation.jobs.priority import giving_way
from annotation.models import Worker
from annotation.storage.database import require_database
from annotation.storage.locks import try_lock

SWEEP_SECONDS = 5
logger = logging.getLogger(__name__)
_wake = threading.Event()
WORKER_TIMEOUT = timedelta(seconds=30)


def announce_work() -> None:
    """Call after storing a job, so that it starts now and not at the next sweep."""
    transaction.on_commit(_wake.set)


def list_jobs() -> list[tuple[str, int]]:
    return [(kind, pk) for kind, path in settings.BACKGROUND_WORK.items() for pk in import_module(path).list_pending()]


def run_job(kind: str, pk: int) -> None:
    """Does nothing if another worker has the job."""
    try:
        with try_lock(f"job:{kind}:{pk}") as held, giving_way():
            if held:
                logger.info("Working on the %s job %s", kind, pk)
                import_module(settings.BACKGROUND_WORK[kind]).carry_out(pk)
    except Exception:
        logger.exception("The %s job %s broke off", kind, pk)
    finally:
        connection.close()


@contextmanager
def working_in_background(*, as_worker: bool = False) -> Iterator[None]:
    """Keeps jobs going. Those still running at exit are resumed by the next process."""
    stop = threading.Event()
    sweeper = threading.Thread(target=_sweep, args=[stop, as_worker], daemon=True, name="sweeper")
    sweeper.start()
    try:
        yield
    finally:
        stop.set()
        _wake.set()
        sweeper.join()


def _sweep(stop: threading.Event, as_worker: bool) -> None:
    running: dict[tuple[str, int], threading.Thread] = {}
    while not stop.is_set():
        _wake.clear()
        running = {job: thread for job, thread in running.items() if thread.is_alive()}
        try:
            require_database()
            if as_worker:
                report_alive()
            for job in set(list_jobs()) - set(running):
                if settings.BROKER_URL:
                    _hand_over(*job)
                else:
                    running[job] = threading.Thread(target=run_job, args=job, daemon=True)
                    running[job].start()
        except Exception:
            logger.exception("Could not look for background work")
        finally:
            connection.close()
        if not stop.is_set():
            _wake.wait(SWEEP_SECONDS)


def _hand_over(kind: str, pk: int) -> None:
    """A message is only a nudge: one that is lost, or comes twice, does no harm."""
    with try_lock(f"job:{kind}:{pk}") as unattended:
        pass
    if unattended and not lacks_workers():
        import_module("annotation.jobs.tasks").job.apply_async((kind, pk), expires=6 * SWEEP_SECONDS)


def report_alive() -> None:
    now = Now()  # the database's clock, since those of several machines may differ
    Worker.objects.filter(seen_at__lt=now - timedelta(days=1)).delete()
    Worker.objects.update_or_create(name=f"{socket.gethostname()}:{os.getpid()}", defaults={"seen_at": now})


def select_live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=Now() - WORKER_TIMEOUT).order_by("name")


def lacks_workers() -> bool:
    """Without a broker, the web process does the work itself."""
    return bool(settings.BROKER_URL) and not select_live_workers().exists()
