"""What a sign-in link opens.

Whoever makes a link can use it, so a lead's link opens only the studies that they lead. A lead's invitation to an
account that someone else could still open is `pending` until a link to that study is used. A lead's link may set the
password only while each of the account's other studies is pending, and so stays shut.
"""

from django.db.models import Q, QuerySet
from django.utils import timezone

from annotation.models import Member, Role, SignInLink, Study, User
from annotation.storage.locks import lock_until_commit


def lock_account(user: User) -> None:
    """Before reading or changing what opens it. After a study's lock, never before."""
    lock_until_commit(f"user:{user.pk}")
    user.refresh_from_db(fields=["password"])


def speaks_for_server(by: User | None) -> bool:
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


def reached_by(by: User | None, user: User) -> QuerySet[Member]:
    return user.memberships.filter(_led_by(by))


def list_waiting(by: User | None, user: User) -> list[Member]:
    """The user's pending studies that a link from `by` would open."""
    return list(reached_by(by, user).filter(pending=True, retired_at=None).select_related("study"))


def select_resettable(by: User | None) -> QuerySet[User]:
    """The accounts whose password a link from `by` may set."""
    if speaks_for_server(by):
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
