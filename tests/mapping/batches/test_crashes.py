import signal
import subprocess

import pytest
from django.conf import settings
from django.core.management import CommandError

from annotation.models import Rating
from mapping.batches import collecting
from mapping.batches.api import BatchApi
from mapping.batches.task import BatchTask
from mapping.models import Batch
from tests.builders import make_responses, make_study
from tests.fake_llm import DROP, error
from tests.product import Product


def check_paid_once(llm):
    assert (len(llm.batches.created), len(llm.requests)) == (1, 6)
    assert (Rating.objects.count(), Rating.objects.values("response").distinct().count()) == (6, 6)
    assert (llm.batches.files, Batch.objects.count()) == ({}, 0)


def interrupt(monkeypatch, map_, owner, step, *, after, times=1):
    real, calls = getattr(owner, step), []

    def interrupted(*arguments):
        calls.append(arguments)
        if after or len(calls) < times:
            real(*arguments)
        if len(calls) == times:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, interrupted)
        with pytest.raises((KeyboardInterrupt, CommandError, SystemExit)):
            map_("--batch")
    assert len(calls) == times


@pytest.mark.sampled(1)
@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("step", ["upload", "create_batch", "download", "delete_file"])
def test_ctrl_c_at_any_step(study, llm, map_, monkeypatch, step, after):
    make_responses(study, 6)
    interrupt(monkeypatch, map_, BatchApi, step, after=after)
    map_("--batch")
    check_paid_once(llm)


def test_ctrl_c_part_way_through_the_results(study, llm, map_, monkeypatch):
    make_responses(study, 6)
    monkeypatch.setattr(collecting, "GROUP", 2)
    interrupt(monkeypatch, map_, BatchTask, "store", after=True, times=3)
    assert Rating.objects.count() == 3
    map_("--batch")
    check_paid_once(llm)


def test_a_batch_whose_reply_was_lost_is_found_on_a_later_page(study, llm, map_):
    make_responses(study, 6)
    others = {f"other{n}": {"id": f"other{n}", "metadata": None} for n in range(5)}

    def intercept(route, act):
        if route == "POST batches":
            act()
            llm.batches.created |= others
            return DROP

    llm.batches.intercept = intercept
    map_("--batch")
    for key in others:
        del llm.batches.created[key]
    check_paid_once(llm)


@pytest.mark.thorough
def test_a_key_that_cannot_see_the_batch_does_not_send_it_again(study, llm, map_, monkeypatch):
    make_responses(study, 6)
    interrupt(monkeypatch, map_, BatchApi, "create_batch", after=True)
    with monkeypatch.context() as other_account:
        other_account.setattr(llm.batches, "files", {})
        other_account.setattr(llm.batches, "created", {})
        with pytest.raises(CommandError, match="the key is the one"):
            map_("--batch")
    map_("--batch")
    check_paid_once(llm)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("route", ["POST files", "POST batches", "GET files/content", "DELETE files/id"])
def test_an_outage_at_any_step(study, llm, map_, route):
    make_responses(study, 6)
    llm.batches.intercept = lambda asked, act: error(500, "Down") if asked == route else None
    with pytest.raises(CommandError, match="Down"):
        map_("--batch")
    llm.batches.intercept = None
    map_("--batch")
    check_paid_once(llm)


@pytest.mark.thorough
@pytest.mark.django_db(transaction=True)
def test_a_run_killed_at_each_step_in_turn(llm, map_, tmp_path):
    make_responses(make_study(), 6)
    product = Product(tmp_path, ADJUDICA_HOME=str(settings.HOME))
    command = product.command("map", "trial", "gpt", "--model", "m", "--base-url", llm.url, "--batch")
    routes = ["POST files", "POST batches", "GET batches/id", "GET files/content", "DELETE files/id"]

    def kill_after_acting(route, act):
        if route == routes[0]:
            routes.pop(0)
            act()
            process.kill()
            return DROP

    llm.batches.intercept = kill_after_acting
    while routes:
        with subprocess.Popen(command, env=product.environment, stdout=subprocess.DEVNULL) as process:
            assert process.wait(120) == -signal.SIGKILL
    llm.batches.intercept = None
    map_("--batch")
    check_paid_once(llm)
