"""A study's members, and the server's users."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.cache import never_cache

from annotation.access import signed_in_user, study_page
from annotation.accounts import members
from annotation.accounts.credentials import LINK_LIFE, link_address, links_into, make_link, may_reset, select_resettable
from annotation.accounts.members import disable_user, stamp_member
from annotation.accounts.sessions import find_lockouts
from annotation.errors import Conflict, Refusal
from annotation.models import Member, Role, User
from annotation.rounds.practice import Practice, PracticeScore, list_marks, mark_coders, waive_practice
from annotation.rounds.progress import HASTE_RULE, count_coded, count_hasty
from annotation.views.forms import EditForm, posted, redirect_with_secret, refusals_on, render_with_secret


class UserForm(forms.Form):
    username = forms.CharField(label="Name to sign in with", max_length=150)


class InviteForm(UserForm):
    role = forms.ChoiceField(
        widget=forms.RadioSelect,
        initial=Role.CODER,
        choices=[
            (Role.CODER, "Coder: gives labels, blind"),
            (Role.ADJUDICATOR, "Adjudicator: also settles disputes"),
            (Role.LEAD, "Lead: also runs the study, and can see everything"),
        ],
    )


class MemberForm(EditForm):
    """A change to one member: from their row, or from the card that asks the lead to confirm it."""

    action = forms.ChoiceField(
        widget=forms.HiddenInput, choices=[(name, name) for name in ("role", "restore", "retire", "link", "waive")]
    )
    username = forms.CharField(widget=forms.HiddenInput)
    role = forms.ChoiceField(widget=forms.HiddenInput, choices=Role.choices, required=False)
    round = forms.CharField(widget=forms.HiddenInput, required=False)


def _show_link(request: HttpRequest, user: User, secret: str) -> HttpResponse:
    resets = may_reset(signed_in_user(request), user)
    link = link_address(secret, request)
    return redirect_with_secret(
        request, link=link, link_for=user.username, link_days=LINK_LIFE.days, link_resets=resets
    )


@study_page(Role.LEAD)
def people(request: HttpRequest, member: Member) -> HttpResponse:
    form, held = InviteForm(**posted(request, "invite")), None
    if form.is_valid():
        with refusals_on(form):
            try:
                return _give_role(request, member, **form.cleaned_data, stamp=members.NO_MEMBER)
            except Conflict as conflict:  # the name is a member's
                held = MemberForm({**form.cleaned_data, "action": "role", "stamp": conflict.stamp})
    elif request.method == "POST" and not form.is_bound:
        if not (held := MemberForm(request.POST)).is_valid():
            raise Refusal("That form is incomplete. Reload People, and try again.")
        with refusals_on(held):
            return _change_member(request, member, **held.cleaned_data)
    context = {"form": form, "people": list_people(member), "roles": Role.choices, "haste_rule": HASTE_RULE}
    if held:
        context |= {"held": held, "held_for": _find_other(member, held.data["username"])}
    return render_with_secret(request, "studies/people.html", context)


def _find_other(lead: Member, username: str) -> Member:
    return get_object_or_404(lead.study.members, user__username__iexact=members.spell_name(username))


def _give_role(request: HttpRequest, lead: Member, username: str, role: str, stamp: str | None) -> HttpResponse:
    admission = members.invite_member(lead, username, role, stamp=stamp, relink=False)
    messages.success(request, admission.summary)
    for notice in admission.notices:
        messages.warning(request, notice)
    return _show_link(request, admission.member.user, admission.secret) if admission.secret else redirect(request.path)


def _change_member(
    request: HttpRequest, lead: Member, action: str, username: str, role: str, round: str, stamp: str | None
) -> HttpResponse:
    other = _find_other(lead, username)
    if action == "link":
        return _show_link(request, other.user, members.renew_link(lead, other, stamp=stamp))
    if action == "retire":
        messages.success(request, " ".join(members.retire_member(other, by=lead.user, stamp=stamp)))
    elif action == "waive":
        failed = [mark.round for mark in list_marks(other) if mark.state == Practice.FAILED]
        if chosen := next((each for each in failed if round in ("", each.name)), None):
            waive_practice(other, chosen, by=lead.user)
            messages.success(request, f"{other.user.username} may go on without passing {chosen.name}.")
        else:
            messages.info(request, f"{other.user.username} is not below the mark there, so nothing was waived.")
    else:
        return _give_role(request, lead, username, role or other.role, stamp)
    return redirect(request.path)


@never_cache
@login_required
def users(request: HttpRequest) -> HttpResponse:
    if not (operator := signed_in_user(request)).is_operator:
        raise PermissionDenied("Only the server's operator may manage its users.")
    form, action = UserForm(**posted(request, "add")), request.POST.get("action")
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            user = members.ensure_user(form.cleaned_data["username"])
            User.objects.filter(pk=user.pk).update(may_create_studies=True)
            return _show_link(request, user, make_link(user, by=operator))
    elif action in ("link", "allow", "forbid", "disable"):
        user = get_object_or_404(User, username=request.POST.get("username", ""))
        if action == "link":
            user.is_active = True
            user.save(update_fields=["is_active"])
            return _show_link(request, user, make_link(user, by=operator))
        if action != "disable":
            User.objects.filter(pk=user.pk).update(may_create_studies=action == "allow")
        elif user == operator:
            raise Refusal("You cannot disable yourself. Another operator can.")
        else:
            disable_user(user)
        return redirect("users")
    everyone = list(User.objects.order_by("username"))
    locked = find_lockouts([user.username for user in everyone])
    rows = [(user, locked.get(user.username)) for user in everyone]
    return render_with_secret(request, "accounts/users.html", {"form": form, "people": rows})


@dataclass(frozen=True)
class Person:
    """What People shows of a member."""

    member: Member
    coded: int
    hasty: int
    marks: list[PracticeScore]
    """The practice rounds that they failed, or were let through."""
    locked_until: datetime | None
    link_id: int
    """Of their newest unused link to this study, or 0."""
    resettable: bool
    """A link from the lead who is looking would set their password."""

    @property
    def stamp(self) -> str:
        return stamp_member(self.member)

    @property
    def retired(self) -> bool:
        return bool(self.member.retired_at) and not self.member.user.is_operator

    @property
    def outside(self) -> bool:
        """They cannot yet get in with a password."""
        return self.member.pending or not self.member.user.has_usable_password()


def list_people(lead: Member) -> list[Person]:
    """In as many queries for a hundred people as for one."""
    study = lead.study
    members = list(study.members.select_related("user").order_by("user__username"))
    users = study.members.values("user")
    coded, hasty, locked = count_coded(study), count_hasty(study), find_lockouts([m.user.username for m in members])
    links = dict(links_into(study).filter(user__in=users).order_by("id").values_list("user", "id"))
    resettable = set(select_resettable(lead.user).filter(pk__in=users).values_list("id", flat=True))
    marks = defaultdict(list)
    for round in study.rounds.filter(pass_mark__gt=0).order_by("id"):
        for mark in mark_coders(round, [member.rater_id for member in members]):
            if mark.state in (Practice.FAILED, Practice.WAIVED):
                marks[mark.coder_id].append(mark)
    return [
        Person(
            member,
            coded.get(member.rater_id, 0),
            hasty.get(member.rater_id, 0),
            marks[member.rater_id],
            locked.get(member.user.username),
            links.get(member.user_id, 0),
            member.user_id in resettable,
        )
        for member in members
    ]
