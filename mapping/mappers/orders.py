"""A pair is judged in both orders: its two calls come back apart, and make one rating once both are on record."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from annotation.codebook.pairs import join_orders
from annotation.models import Rating
from mapping.models import ORDERS, Call, Mapper


def join_calls(mapper: Mapper, calls: list[Call]) -> Iterator[tuple[list[Call], Rating]]:
    """Each pair that these unsaved calls complete: its two calls, and its unsaved rating but for who gave it."""
    by_pair: dict[int, dict[str, Call]] = defaultdict(dict)
    earlier = mapper.calls.settled().filter(response__in={call.response_id for call in calls})
    for call in [*earlier.defer("request", "reply"), *calls]:
        by_pair[call.response_id][call.order] = call
    for given in by_pair.values():
        if len(given) == len(ORDERS):
            both = [given[order] for order in ORDERS]
            orders = {call.order: call.values or {} for call in both}
            yield both, Rating(values=join_orders(orders), orders=orders, failure=both[0].failure or both[1].failure)


def keep_together(keys: Iterable[int]) -> list[int]:
    """Each pair's calls side by side, where the later was. A run that stops then leaves few pairs half judged."""
    by_pair: dict[int, list[int]] = {}
    for key in keys:
        by_pair[abs(key)] = [*by_pair.pop(abs(key), ()), key]
    return [key for own in by_pair.values() for key in own]


def read_reasons(rating_ids: Iterable[int]) -> dict[int, dict[str, str]]:
    """By rating, the `rationale` and the `quote` of its call. A pair's rationale has a line for each order."""
    reasons: dict[int, dict[str, str]] = {}
    for call in Call.objects.filter(rating__in=rating_ids).defer("request", "reply").order_by("order"):
        own = reasons.setdefault(call.rating_id or 0, {"rationale": "", "quote": ""})
        line = f"{call.describe_order()} {call.rationale}".strip() if call.order else call.rationale
        own.update(
            rationale="\n".join(filter(None, (own["rationale"], line))), quote=own["quote"] or call.quote.strip()
        )
    return reasons
