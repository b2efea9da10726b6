import signal
import subprocess
import sys
import threading
import time

import pytest
from django.conf import settings
from django.db import connection

from annotation.models import Rating
from mapping.models import Run
from tests.builders import make_responses, make_study
from tests.fake_llm import DROP
from tests.product import Product


@pytest.mark.django_db(transaction=True)
def test_a_second_run_waits_and_takes_over_from_a_killed_one(llm, map_, run):
    make_responses(make_study(), 10)
    released = threading.Event()
    llm.reply = lambda request: (released.wait(60), DROP)[1] if len(llm.requests) == 5 else None
    arguments = ["map", "trial", "gpt", "--model", "m", "--base-url", llm.url, "--concurrency", "1"]
    first = subprocess.Popen(
        [sys.executable, "-m", "adjudica", *arguments],
        cwd=settings.FIXTURES.parent,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )

    def wait_until(condition):
        while first.poll() is None and not condition():
            time.sleep(0.02)

    def kill_once_the_second_waits():
        wait_until(lambda: Run.objects.count() == 2)
        time.sleep(0.3)
        first.kill()
        connection.close()

    killer = threading.Thread(target=kill_once_the_second_waits)
    try:
        wait_until(lambda: len(llm.requests) == 5 and Rating.objects.count() == 4)
        killer.start()
        output = map_()
        killer.join()
    finally:
        first.kill()
        first.wait()
        released.set()
    assert "Waiting" in run.errors
    assert "6 labelled" in output
    assert list(Run.objects.order_by("id").values_list("state", "labelled")) == [("stopped", 4), ("done", 6)]
    assert (Rating.objects.count(), Rating.objects.values("response").distinct().count()) == (10, 10)
    assert len(llm.requests) == 11


@pytest.mark.thorough
@pytest.mark.django_db(transaction=True)
def test_ctrl_c_keeps_what_was_stored(llm, map_, tmp_path):
    make_responses(make_study(), 10)
    product = Product(tmp_path, ADJUDICA_HOME=str(settings.HOME))
    command = product.command("map", "trial", "gpt", "--model", "m", "--base-url", llm.url, "--concurrency", 1)
    released = threading.Event()
    llm.reply = lambda request: (released.wait(60), DROP)[1] if len(llm.requests) == 5 else None
    # A shell starts background jobs with Ctrl-C ignored, and a child would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, env=product.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as first:
        signal.signal(signal.SIGINT, previous)
        while first.poll() is None and (len(llm.requests), Rating.objects.count()) != (5, 4):
            time.sleep(0.02)
        first.send_signal(signal.SIGINT)
        output = first.communicate(timeout=60)[0].decode()
    released.set()
    assert "4 labelled, 0 failed, 6 pending" in output
    assert "Traceback" not in output
    assert (first.returncode != 0, Run.objects.get().state) == (True, "stopped")
    assert "6 labelled" in map_()
