"""Sign-in links and API tokens. Both are long and random, so a plain hash is enough to store them."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.accounts.reach import list_waiting, live_links, lock_account, may_reset, reached_by, speaks_for_server
from annotation.errors import NotFound, Refusal
from annotation.models import ApiToken, SignInLink, User
from annotation.storage.bulk import read_row
from annotation.studies import log_event

End = SignInLink.End
LINK_LIFE = timedelta(days=7)
_ENDINGS = {
    End.USED: "This link has been used. If that was not you, tell your study's lead.",
    End.REPLACED: "A newer link has replaced this one. Open that, or ask your study's lead for another.",
    End.OVERTAKEN: "This link ended when another link to the same account was used.",
    End.RETIRED: "This link ended when you were retired from its study. Its lead can bring you back.",
    End.ORPHANED: "Whoever sent this link no longer leads the study. Ask its present lead for a new one.",
    End.DISABLED: "This link ended when the account was disabled. The server's operator can give a new one.",
    "": "This link has been used, or has ended with another link's use or a change to the server. Ask for a new one.",
}


@dataclass(frozen=True)
class Invitation:
    """A link that works. Unless it `sets_password`, it opens its studies only to someone who is signed in."""

    link: SignInLink
    sets_password: bool


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def make_link(user: User, *, by: User | None = None) -> str:
    """The secret of a new link, which ends the earlier ones to the same studies. `by` is None on the command line."""
    lock_account(user)
    if not user.is_active:
        raise Refusal(f"The account {user.username} is disabled. The server's operator can enable it, under Users.")
    resets = may_reset(by, user)
    if not resets and not list_waiting(by, user):
        raise Refusal(
            f"{user.username} also works outside your studies, so only the server's operator can give a link."
        )
    reached = set(reached_by(by, user))
    for earlier in live_links().filter(user=user):
        if speaks_for_server(earlier.made_by):
            replaced = resets
        else:
            replaced = speaks_for_server(by) or not reached.isdisjoint(reached_by(earlier.made_by, user))
        if replaced:
            end_links(user.links.filter(pk=earlier.pk), End.REPLACED)
    secret = secrets.token_urlsafe(32)
    link = user.links.create(digest=_digest(secret), made_by=by, expires_at=timezone.now() + LINK_LIFE)
    _log_for(link, by, "gave a link")
    return secret


def end_links(links: QuerySet[SignInLink], why: End) -> None:
    links.filter(used_at=None).update(used_at=timezone.now(), ended=why)


def _log_for(link: SignInLink, by: User | None, action: str) -> None:
    """Whoever holds a link can act in the account's name, so each study that it opens is told."""
    for member in reached_by(link.made_by, link.user).select_related("study"):
        log_event(member.study, by, action, link.user.username)


def find_link(secret: str) -> Invitation:
    """Refuses with what became of the link."""
    if not (link := SignInLink.objects.select_related("user", "made_by").filter(digest=_digest(secret)).first()):
        raise NotFound("This server gave no such link. Check that the whole address was copied.")
    user, by = link.user, link.made_by
    if link.used_at or not user.is_active:
        raise NotFound(_ENDINGS[link.ended if user.is_active else End.DISABLED])
    if link.expires_at <= timezone.now():
        raise NotFound(f"This link has expired: a link lasts {LINK_LIFE.days} days. Ask your study's lead for another.")
    if not speaks_for_server(by) and not (reached := reached_by(by, user)).filter(retired_at=None).exists():
        raise NotFound(_ENDINGS[End.RETIRED if reached.exists() else End.ORPHANED])
    if not (resets := may_reset(by, user)) and not list_waiting(by, user):
        raise NotFound(
            "You now also work outside the studies of whoever sent this link, so it cannot set your password. "
            "The server's operator can give one that does."
        )
    return Invitation(link, resets)


@transaction.atomic
def use_link(secret: str, password: str | None = None) -> User:
    """Opens the link's studies. Without `password`, the caller vouches that its user is signed in."""
    lock_account(find_link(secret).link.user)
    invitation = find_link(secret)  # again, now that nothing else can change it
    link, user = invitation.link, invitation.link.user
    if password is not None:
        if not invitation.sets_password:
            raise Refusal("This link can no longer set a password. Open it again to see what it can do.")
        if user.has_usable_password():  # someone else may have made them
            _revoke_tokens(user)
        user.set_password(password)
        user.save(update_fields=["password"])
    _log_for(link, user, "used a link" if password is None else "set a password")
    reached_by(link.made_by, user).update(pending=False)
    end_links(user.links.filter(pk=link.pk), End.USED)
    for other in live_links().filter(user=user):
        if password is not None and (speaks_for_server(other.made_by) or not list_waiting(other.made_by, user)):
            end_links(user.links.filter(pk=other.pk), End.OVERTAKEN)
    return user


def _revoke_tokens(user: User) -> None:
    user.tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


@transaction.atomic
def lock_out(user: User, why: End) -> None:
    """Ends the account's password, sessions, links and tokens. Only a new link opens it again."""
    lock_account(user)
    user.set_unusable_password()
    user.save(update_fields=["password"])
    end_links(user.links.all(), why)
    _revoke_tokens(user)


def make_token(user: User) -> str:
    token = f"adj_{secrets.token_urlsafe(32)}"
    ApiToken.objects.create(user=user, digest=_digest(token), hint=token[:8])
    return token


def find_token_user(token: str) -> User | None:
    owner = "SELECT user_id FROM annotation_apitoken WHERE digest = %s AND revoked_at IS NULL"
    return read_row(User, f"id = ({owner}) AND is_active", [_digest(token)])
