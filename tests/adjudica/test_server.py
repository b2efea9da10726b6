import gc
import time
import weakref

import pytest

from adjudica.server import limit_memory


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.mark.sampled(1)
@pytest.mark.django_db
@pytest.mark.parametrize(("seconds", "freed"), [(0, False), (0.11, True)])
def test_only_a_heavy_request_pays_for_giving_memory_back(seconds, freed):
    def application(environ, start_response):
        environ["left"], until = weakref.ref(Cycle()), time.thread_time() + seconds
        while time.thread_time() < until:
            pass
        return [b"page"]

    environ = {}
    try:
        assert limit_memory(application)(environ, None) == [b"page"]
        assert (environ["left"]() is None) == freed
    finally:
        gc.unfreeze()
