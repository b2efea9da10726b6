"""The caller's own tokens."""

from datetime import datetime
from typing import Any

from annotation.accounts.credentials import make_token, revoke_tokens
from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import shape
from annotation.errors import NotFound


@operation(rows=shape("Token", id=int, hint=str, created_at=datetime))
def list_tokens(call: ApiCall) -> Any:
    """List your working tokens. `hint` is how each begins."""
    return call.page(call.user.tokens.filter(revoked_at=None).order_by("id"))


@operation(reply=shape("NewToken", id=int, token=str), statuses=(201,))
def add_token(call: ApiCall) -> Any:
    """Make a token. It is shown only this once."""
    token = make_token(call.user)
    return {"id": call.user.tokens.filter(hint=token[:8]).latest("id").pk, "token": token}


@operation(statuses=(204,))
def revoke_token(call: ApiCall, id: int) -> None:
    """Revoke one of your tokens."""
    if not revoke_tokens(call.user.tokens.filter(pk=id)):
        raise NotFound("You have no such token. It may have been revoked already.")
