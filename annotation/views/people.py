"""A study's members, and the server's users."""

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
from annotation.accounts.addresses import link_address
from annotation.accounts.lockouts import find_lockouts
from annotation.accounts.operators import disable_user
from annotation.accounts.reach import may_reset
from annotation.accounts.roster import list_people
from annotation.accounts.secrets import LINK_LIFE, make_link
from annotation.errors import Conflict, Refusal
from annotation.models import Member, Role, User
from annotation.rounds.pace import HASTE_RULE
from annotation.rounds.practice import Practice, list_marks, waive_practice
from annotation.views.forms import EditForm, posted, refusals_on
from annotation.views.once import redirect_showing, render_showing


class UserForm(forms.Form):
    username = forms.CharField(label="Name to sign in with", max_length=150)


class InviteForm(UserForm):
    role = forms.ChoiceField(
        widget=forms.RadioSelect,
        initial=Role.CODER,
        choices=[
            (Role.CODER, "Coder: labels responses, blind"),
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
    return redirect_showing(request, link=link, link_for=user.username, link_days=LINK_LIFE.days, link_resets=resets)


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
    return render_showing(request, "studies/people.html", context)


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
    return render_showing(request, "accounts/users.html", {"form": form, "people": rows})
