"""Sign-in links and API tokens. Both are long and random, so a plain hash is enough to store them.

Whoever makes a link can use it, so a lead's link opens only the studies that they lead. A lead's invitation to an
account that someone else could still open is `pending` until a link to that study is used. A lead's link may set the
password only while each of the account's other studies is pending, and so stays shut.
"""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from annotation.errors import NotFound, Refusal
from annotation.models import ApiToken, Member, Role, SignInLink, Study, User
from annotation.storage.bulk import read_row
from annotation.storage.locks import lock_until_commit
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
DEFAULT_PORT = 8000


def lock_account(user: User) -> None:
    """Before reading or changing what opens it. After a study's lock, never before."""
    lock_until_commit(f"user:{user.pk}")
    user.refresh_from_db(fields=["password"])


def require_enabled(user: User) -> None:
    if not user.is_active:
        raise Refusal(f"The account {user.username} is disabled. The server's operator can enable it, under Users.")


def has_server_rights(by: User | None) -> bool:
    """An operator, or None for the command line."""
    return not by or by.is_operator


def open_memberships(user: User) -> QuerySet[Member]:
    """Until there is a password, the only way in is a token that the operator made, so pending shuts nothing."""
    current = user.memberships.filter(retired_at=None)
    return current.filter(pending=False) if user.has_usable_password() else current


def _led_by(by: User | None) -> Q:
    if not by or by.is_operator:
        return Q(study__isnull=False)
    return Q(study__in=open_memberships(by).filter(role=Role.LEAD).values("study"))


def memberships_opened_by(by: User | None, user: User) -> QuerySet[Member]:
    return user.memberships.filter(_led_by(by))


def list_pending_memberships(by: User | None, user: User) -> list[Member]:
    """The user's pending studies that a link from `by` would open."""
    return list(memberships_opened_by(by, user).filter(pending=True, retired_at=None).select_related("study"))


def select_resettable(by: User | None) -> QuerySet[User]:
    """The accounts whose password a link from `by` may set."""
    if has_server_rights(by):
        return User.objects.all()
    own, others = Member.objects.filter(_led_by(by)), Member.objects.exclude(_led_by(by)).filter(pending=False)
    people = User.objects.filter(is_operator=False, may_create_studies=False, pk__in=own.values("user"))
    return people.exclude(pk__in=others.values("user"))


def may_reset(by: User | None, user: User) -> bool:
    return select_resettable(by).filter(pk=user.pk).exists()


def live_links() -> QuerySet[SignInLink]:
    return SignInLink.objects.filter(used_at=None, expires_at__gt=timezone.now())


def links_into(study: Study) -> QuerySet[SignInLink]:
    """The live links that would open this study to a member of it."""
    leads = study.members.filter(role=Role.LEAD, retired_at=None).values("user")
    return live_links().filter(Q(made_by=None) | Q(made_by__is_operator=True) | Q(made_by__in=leads))


@dataclass(frozen=True)
class Invitation:
    """A link that works. Unless it `sets_password`, it opens its studies only to someone who is signed in."""

    link: SignInLink
    sets_password: bool


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def make_link(user: User, *, by: User | None = None) -> str:
    """The secret of a new link, which ends the earlier ones to the same studies. `by` is None on the command line."""
    lock_account(user)
    require_enabled(user)
    resets = may_reset(by, user)
    if not resets and not list_pending_memberships(by, user):
        raise Refusal(
            f"{user.username} also works outside your studies, so only the server's operator can give a link."
        )
    opened = set(memberships_opened_by(by, user))
    for earlier in live_links().filter(user=user):
        if has_server_rights(earlier.made_by):
            replaced = resets
        else:
            replaced = has_server_rights(by) or not opened.isdisjoint(memberships_opened_by(earlier.made_by, user))
        if replaced:
            end_links(user.links.filter(pk=earlier.pk), End.REPLACED)
    secret = secrets.token_urlsafe(32)
    link = user.links.create(digest=_hash(secret), made_by=by, expires_at=timezone.now() + LINK_LIFE)
    _log_for(link, by, "gave a link")
    return secret


def end_links(links: QuerySet[SignInLink], why: End) -> None:
    links.filter(used_at=None).update(used_at=timezone.now(), ended=why)


def _log_for(link: SignInLink, by: User | None, action: str) -> None:
    """Whoever holds a link can act in the account's name, so each study that it opens is told."""
    for member in memberships_opened_by(link.made_by, link.user).select_related("study"):
        log_event(member.study, by, action, link.user.username)


def find_link(secret: str) -> Invitation:
    """Refuses with what became of the link."""
    if not (link := SignInLink.objects.select_related("user", "made_by").filter(digest=_hash(secret)).first()):
        raise NotFound("This server gave no such link. Check that the whole address was copied.")
    user, by = link.user, link.made_by
    if link.used_at or not user.is_active:
        raise NotFound(_ENDINGS[link.ended if user.is_active else End.DISABLED])
    if link.expires_at <= timezone.now():
        raise NotFound(f"This link has expired: a link lasts {LINK_LIFE.days} days. Ask your study's lead for another.")
    if not has_server_rights(by) and not (opened := memberships_opened_by(by, user)).filter(retired_at=None).exists():
        raise NotFound(_ENDINGS[End.RETIRED if opened.exists() else End.ORPHANED])
    if not (resets := may_reset(by, user)) and not list_pending_memberships(by, user):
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
            revoke_tokens(user.tokens.all())
        user.set_password(password)
        user.save(update_fields=["password"])
    _log_for(link, user, "used a link" if password is None else "set a password")
    memberships_opened_by(link.made_by, user).update(pending=False)
    end_links(user.links.filter(pk=link.pk), End.USED)
    for other in live_links().filter(user=user):
        if password is not None and (
            has_server_rights(other.made_by) or not list_pending_memberships(other.made_by, user)
        ):
            end_links(user.links.filter(pk=other.pk), End.OVERTAKEN)
    return user


@transaction.atomic
def lock_out(user: User, why: End) -> None:
    """Ends the account's password, sessions, links and tokens. Only a new link opens it again."""
    lock_account(user)
    user.set_unusable_password()
    user.save(update_fields=["password"])
    end_links(user.links.all(), why)
    revoke_tokens(user.tokens.all())


def make_token(user: User) -> str:
    token = f"adj_{secrets.token_urlsafe(32)}"
    ApiToken.objects.create(user=user, digest=_hash(token), hint=token[:8])
    return token


def revoke_tokens(tokens: QuerySet[ApiToken]) -> int:
    """Gives how many were still working."""
    return tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


def find_token_user(token: str) -> User | None:
    owner = "SELECT user_id FROM annotation_apitoken WHERE digest = %s AND revoked_at IS NULL"
    return read_row(User, f"id = ({owner}) AND is_active", [_hash(token)])


def remember_address(address: str) -> None:
    """So that `adjudica invite`, in another terminal, names the port that is being served."""
    (settings.HOME / "address").write_text(address)


def find_address(request: HttpRequest | None = None) -> str:
    """Where people reach the server."""
    if settings.PUBLIC_URL:
        return str(settings.PUBLIC_URL)
    if request:
        return f"{request.scheme}://{request.get_host()}"
    served = settings.HOME / "address"
    return served.read_text() if served.exists() else f"http://127.0.0.1:{DEFAULT_PORT}"


def link_address(secret: str, request: HttpRequest | None = None) -> str:
    return f"{find_address(request)}/join/{secret}/"
