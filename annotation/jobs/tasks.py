"""Celery's part: one thin task over the function that the built-in threads call."""

from pathlib import Path

from celery import Celery
from django.conf import settings

from annotation.jobs.background import run_job

app = Celery("adjudica", broker=settings.BROKER_URL, set_as_current=False)
app.conf.update(
    # Named after the database, so that several installations can share a broker.
    task_default_queue=f"adjudica-{Path(str(settings.DATABASES['default']['NAME'])).name}",
    task_ignore_result=True,  # progress is in the database
    task_publish_retry=False,  # the next sweep sends it again
    worker_prefetch_multiplier=1,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    worker_enable_remote_control=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
)
job = app.task(name="adjudica.job")(run_job)
