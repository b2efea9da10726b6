import pytest
from django.core.management import CommandError

from mapping.models import Call
from tests.builders import make_responses
from tests.fake_llm import completion


@pytest.mark.parametrize(("options", "calls"), [(("--concurrency", 1), range(20, 24)), (("--batch",), [3])])
def test_a_mapper_that_only_fails_stops_early(study, llm, map_, options, calls):
    make_responses(study, 30)
    llm.reply = lambda request: completion("{", finish_reason="length")
    with pytest.raises(CommandError, match=r"first calls all failed.*token limit"):
        map_(*options)
    assert Call.objects.count() == len(llm.requests)
    assert len(llm.requests) in calls
    assert not llm.batches.uploads


def test_one_label_lets_the_run_go_on(study, llm, map_):
    make_responses(study, 30)
    llm.reply = lambda request: completion("{", finish_reason="length") if len(llm.requests) > 1 else None
    assert "1 labelled, 29 failed, 0 pending" in map_()
