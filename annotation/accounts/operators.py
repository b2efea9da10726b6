"""The people who run the server."""

from itertools import count

from django.db import transaction

from annotation.accounts.members import ensure_user
from annotation.accounts.secrets import End, end_links, lock_out
from annotation.models import SignInLink, User


def make_operator(username: str) -> User:
    """An account that is promoted starts afresh, because whoever invited it may hold its password."""
    user = ensure_user(username)
    if not user.is_operator:
        lock_out(user, End.REPLACED)
    user.is_operator = user.is_active = True
    user.save()
    return user


@transaction.atomic
def disable_user(user: User) -> None:
    """For someone who has left: no way in, and no rights on the server. Their labels stay."""
    lock_out(user, End.DISABLED)
    end_links(SignInLink.objects.filter(made_by=user), End.ORPHANED)
    user.is_active = user.is_operator = user.may_create_studies = False
    user.save()


def find_unclaimed_operator() -> User | None:
    """The account for the first link, until some operator has set a password."""
    operators = list(User.objects.filter(is_operator=True).order_by("id"))
    if operators:
        return None if any(user.has_usable_password() for user in operators) else operators[0]
    # Never an existing account: someone may have been invited under that name.
    names = ("operator" if number == 1 else f"operator-{number}" for number in count(1))
    return make_operator(next(name for name in names if not User.objects.filter(username__iexact=name).exists()))
