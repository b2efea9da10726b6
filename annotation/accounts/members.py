"""People, and their roles in studies and on the server."""

import unicodedata
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from annotation.accounts.credentials import (
    End,
    end_links,
    links_into,
    live_links,
    lock_account,
    lock_out,
    make_link,
    may_reset,
    open_memberships,
    require_enabled,
)
from annotation.errors import Conflict, NotFound, Refusal, suggest
from annotation.models import Member, Rater, Role, SignInLink, Study, User
from annotation.names import check_rater_name
from annotation.studies import locking, log_event, name_actor
from annotation.text import join_words

NO_MEMBER = "none"
"""The stamp for a name that is thought to be new to the study: a member who has it is then left unchanged."""


class MemberChange(StrEnum):
    """In the log's words."""

    INVITED = "invited"
    JOINED = "joined"
    ROLE = "changed a role"
    BACK = "brought back"
    NONE = "nothing"


@dataclass
class Admission:
    """What giving someone a role did. `secret` is that of the link that they need, if any."""

    member: Member
    change: MemberChange
    earlier_role: str | None
    notices: list[str] = field(default_factory=list)
    secret: str | None = None

    @property
    def summary(self) -> str:
        name, place = self.member.user.username, f"in {self.member.study.name} as {self.member.role}"
        return {
            MemberChange.ROLE: f"{name} is now {place}. Their role was {self.earlier_role}.",
            MemberChange.BACK: f"{name} is back {place}. They had been retired as {self.earlier_role}.",
            MemberChange.NONE: f"{name} is already {place}.",
        }.get(self.change, f"{name} is now {place}.")


def find_user(username: str) -> User:
    if user := User.objects.filter(username__iexact=username).first():
        return user
    names = User.objects.values_list("username", flat=True)
    raise NotFound(f"There is no user {username!r}; `adjudica invite` makes one. {suggest(username, names)}")


def spell_name(typed: str) -> str:
    """As the sign-in form does."""
    return unicodedata.normalize("NFKC", typed.strip())


def ensure_user(username: str) -> User:
    """The user of that name, made without a password if new."""
    username = check_rater_name(spell_name(username))
    if not (user := User.objects.filter(username__iexact=username).first()):
        user = User(username=username)
        user.set_unusable_password()
        user.save()
    return user


def stamp_member(member: Member) -> str:
    return f"{member.role} {member.retired_at.timestamp()}" if member.retired_at else member.role


def add_member(study: Study, user: User, role: str, *, by: User | None = None) -> Member:
    return admit(study, user, role, by=by).member


def admit(study: Study, user: User, role: str, *, by: User | None = None, stamp: str | None = None) -> Admission:
    """Adds the user, changes their role, or brings them back from retirement. An operator is always a lead."""
    require_enabled(user)
    if role not in Role.values:
        raise Refusal(f"{role!r} is not a role. {suggest(role, Role.values)}")
    notices = []
    if user.is_operator and role != Role.LEAD:
        role, notices = Role.LEAD.value, [f"{_explain_operator(user)} They can still code blind."]
    with locking(study):
        lock_account(user)
        old = study.members.filter(user=user).first()
        earlier, change = old.role if old else None, _name_change(old, role, joins=by == user)
        member = old or _make_member(study, user)
        if change != MemberChange.NONE:
            if old and not user.is_operator:
                _check_stamp(old, stamp)
            was = f", was {earlier}" if earlier not in (None, role) else ""
            log_event(study, by, change, f"{user.username} as {role}{was}")
        if by in (None, user) or user.is_operator:
            member.pending = False
        elif not old:
            others = live_links().filter(user=user).exclude(pk__in=links_into(study))
            member.pending = not user.has_usable_password() or others.exists()
        member.user, member.role, member.retired_at = user, role, None
        member.save(update_fields=["user", "role", "retired_at", "pending"] if member.pk else None)
        if earlier == Role.LEAD != role:
            notices += _end_sent_links(member)
    return Admission(member, change, earlier, notices)


def _name_change(old: Member | None, role: str, *, joins: bool) -> MemberChange:
    if not old:
        return MemberChange.JOINED if joins else MemberChange.INVITED
    return MemberChange.BACK if old.retired_at else MemberChange.NONE if old.role == role else MemberChange.ROLE


def _make_member(study: Study, user: User) -> Member:
    # A restored study may hold this person's labels under an account that only stands in for them.
    stand_ins = study.members.filter(rater__name__iexact=user.username, user__last_login=None)
    return stand_ins.first() or Member(study=study, rater=_claim_rater(study, user))


def _claim_rater(study: Study, user: User) -> Rater:
    """Labels imported under the same name are this person's."""
    raters, name = Rater.everything.filter(study=study), user.username
    while (rater := raters.filter(name__iexact=name).first()) and (
        rater.kind != Rater.Kind.CODER or hasattr(rater, "member")
    ):
        if not user.is_operator:
            taken = "Another member codes as" if rater.kind == Rater.Kind.CODER else "A mapper is named"
            raise Refusal(f"{taken} {rater.name!r} in this study. Give the person another name.")
        name += "+"  # or taking their name would shut them out
    if rater:  # now it must outlive the import that brought it
        raters.filter(pk=rater.pk).update(source=None)
    return rater or Rater.objects.create(study=study, name=name, kind=Rater.Kind.CODER)


def _explain_operator(user: User) -> str:
    return f"{user.username} is an operator of this server, and so leads every study."


def invite_member(
    lead: Member, username: str, role: str, *, stamp: str | None = None, relink: bool = True
) -> Admission:
    """As `admit`, by a lead, with a link if one is needed. With `relink` it replaces a member's unused one."""
    study = lead.study
    with locking(study):
        _require_lead(study, lead.user)
        if (user := ensure_user(username)) == lead.user:
            raise Refusal("You cannot change your own role. Another lead can.")
        known = user.has_usable_password() or user.memberships.exclude(study=study).exists()
        admission = admit(study, user, role, by=lead.user, stamp=stamp)
        member, new = admission.member, admission.change == MemberChange.INVITED
        if new and known and not user.is_operator:
            admission.notices.append(
                f"{user.username} already had an account here. "
                "If you meant someone else, retire them and choose another name."
            )
        if not (member.pending or not user.has_usable_password()):
            return admission
        if links_into(study).filter(user=user).exists() and (known or not relink):
            admission.notices.append("The link that they were already given opens this study.")
        elif (relink or new or admission.change == MemberChange.BACK) and (
            member.pending or may_reset(lead.user, user)
        ):
            admission.secret = make_link(user, by=lead.user)
    return admission


def renew_link(lead: Member, member: Member, *, stamp: str | None = None) -> str:
    """The secret of a member's new link. `stamp` is the id of the one that it replaces, or 0."""
    with locking(lead.study):
        _require_lead(lead.study, lead.user)
        member.refresh_from_db(fields=["retired_at"])
        name = member.user.username
        if member.retired_at:
            raise Refusal(f"{name} is retired from this study. Bring them back first.")
        last = links_into(lead.study).filter(user=member.user).order_by("id").last()
        if last and stamp not in (None, str(last.pk)) and last.made_by != lead.user:
            who = last.made_by.username if last.made_by else "Someone on the command line"
            raise Conflict(who, f"{name}'s link", ["They gave a new one, which yours would end."], str(last.pk))
        return make_link(member.user, by=lead.user)


def retire_member(member: Member, *, by: User | None = None, stamp: str | None = None) -> list[str]:
    """Their access, links and claims end; their ratings stay. Gives sentences that say what happened."""
    study, user = member.study, member.user
    if user == by:
        raise Refusal("You cannot retire yourself. Another lead can.")
    if user.is_operator:
        raise Refusal(f"{_explain_operator(user)} They cannot be retired.")
    with locking(study):
        if by:
            _require_lead(study, by)
        lock_account(user)
        member.refresh_from_db(fields=["role", "retired_at"])
        if member.retired_at:
            return [f"{_name_changer(member)} has already retired {user.username}."]
        _check_stamp(member, stamp)
        member.retired_at = now = timezone.now()
        member.save(update_fields=["retired_at"])
        member.rater.assignments.filter(expires_at__isnull=False).update(expires_at=now)
        log_event(study, by, "retired", user.username)
        # An operator's link is for the whole account, so one study's lead ends it only with the last of its uses.
        works_on = user.creates_studies or user.memberships.filter(retired_at=None).exists()
        links = links_into(study).filter(made_by__is_operator=False) if works_on else live_links()
        end_links(links.filter(user=user), End.RETIRED)
        return [f"{user.username} is retired. Their labels stay.", *_end_sent_links(member)]


def _end_sent_links(former_lead: Member) -> list[str]:
    """Whoever made a link can use it, so it cannot outlast their leading the study."""
    people = former_lead.study.members.filter(retired_at=None).values("user")
    links = live_links().filter(made_by=former_lead.user, user__in=people)
    if not (names := sorted(set(links.values_list("user__username", flat=True)))):
        return []
    end_links(links, End.ORPHANED)
    return [f"The links that {former_lead.user.username} sent have ended. Give {join_words(names)} a new link."]


def _require_lead(study: Study, user: User) -> None:
    """Asked again under the lock, or two leads who retire each other at once would leave none."""
    if not user.is_operator and not open_memberships(user).filter(study=study, role=Role.LEAD).exists():
        who = _name_changer(study.members.get(user=user))
        raise PermissionDenied(f"{who} has just retired you or changed your role, so your change is not saved.")


def _check_stamp(member: Member, stamp: str | None) -> None:
    if stamp not in (None, now := stamp_member(member)):
        name = member.user.username
        state = f"{name} is now retired." if member.retired_at else f"{name}'s role is now {member.role}."
        raise Conflict(_name_changer(member), f"{name}'s place in this study", [state], now)


def _name_changer(member: Member) -> str:
    name = member.user.username
    about = Q(action="retired", detail=name) | Q(action__in=list(MemberChange), detail__startswith=f"{name} as ")
    return name_actor(member.study.events.filter(about))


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
