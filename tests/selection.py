"""Which tests `make test` leaves to CI, and which CI runs again on PostgreSQL."""

import re
from collections import defaultdict
from random import Random


def list_thorough(items):
    """Besides those that are marked so."""
    sampled = defaultdict(list)
    for item in items:
        if "browser" in item.fixturenames and not item.get_closest_marker("smoke"):
            yield item
        elif (marker := item.get_closest_marker("sampled")) and not item.get_closest_marker("thorough"):
            sampled[item.function, marker.args[0]].append(item)
    for (_, count), (_, *later) in sampled.items():
        Random(0).shuffle(later)  # the first case always runs, and the others come from all over the grid
        yield from later[count - 1 :]


def could_differ_on_postgres(item):
    """Any test with a database, except for slow ones of layout or arithmetic, whose queries quicker ones make too."""
    path = item.nodeid.partition("::")[0]
    shows_or_computes = re.match("tests/(browser|scoring)/(?!.*(whole_job|api|archive|exports))", path)
    if shows_or_computes and item.get_closest_marker("thorough"):
        return False
    starts_the_product = "Product" in vars(item.module)
    return starts_the_product or "django_db_setup" in item.fixturenames or bool(item.get_closest_marker("django_db"))
