"""Making pairs, with the options of `adjudica pair`."""

from typing import Any

from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import flag, shape, text, whole
from annotation.importing.pairing import Pairing, pair_responses
from annotation.models import Role

NewPairs = shape(
    "NewPairs",
    baseline=text("Every other system against this one."),
    all=flag("Every system against every other."),
    per_item=whole("Bring each item up to this many pairs under each condition."),
    seed=whole("Picks the pairs and their sides. By default a random one, which is recorded.", low=0),
    dry_run=flag("Say what would be made, and store nothing."),
)
Paired = shape("Paired", import_id=int | None, new=int, existing=int, seed=int, notices=list[str])


@operation(Role.LEAD, body=NewPairs, reply=Paired, statuses=(201, 200))
def make_pairs(call: ApiCall) -> Any:
    """Pair responses of one item, condition and repeat.

    Give one of `baseline`, `all` and `per_item`. Only missing pairs are made, as an import that can be undone. The
    reply is 200, with no `import_id`, after a dry run or if none was missing.
    """
    pairing = Pairing(**{name: value for name, value in call.body.items() if name != "dry_run"})
    options = {"dry_run": call.body["dry_run"], "discreet": not call.member.unblinded_at}
    paired = pair_responses(call.study, pairing, by=call.user, **options)
    call.status = 201 if paired.import_id else 200
    return paired
