"""A study's members, and the server's users."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from annotation.access import signed_in_user, study_page
from annotation.accounts.addresses import link_address
from annotation.accounts.members import add_member, ensure_user, invite_member, retire_member
from annotation.accounts.operators import disable_user
from annotation.accounts.secrets import LINK_LIFE, make_link
from annotation.errors import Refusal
from annotation.models import Member, Role, Standing, User
from annotation.rounds.practice import Practice, list_marks, waive_practice
from annotation.views.forms import posted, refusals_on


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


def _offer_link(request: HttpRequest, user: User) -> dict[str, Any]:
    secret = make_link(user, by=signed_in_user(request))
    return {"link": link_address(secret, request), "link_for": user, "link_days": LINK_LIFE.days}


@study_page(Role.LEAD)
def people(request: HttpRequest, member: Member) -> HttpResponse:
    form, offer = InviteForm(**posted(request, "invite")), {}
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            offer = _invite(request, member, **form.cleaned_data)
            form = InviteForm()
    elif request.method == "POST" and not form.is_bound:
        other = get_object_or_404(member.study.members, user__username__iexact=request.POST.get("username", ""))
        if request.POST.get("action") != "link":
            _change_member(member, other, request.POST.get("action"))
            return redirect("people", member.study.name)
        offer = _offer_link(request, other.user)
    counted = Q(rater__ratings__standing=Standing.INDEPENDENT)
    members = member.study.members.select_related("user").order_by("user__username")
    members = members.annotate(coded=Count("rater__ratings__response", filter=counted, distinct=True))
    return render(request, "studies/people.html", {"form": form, "members": members, **offer})


def _invite(request: HttpRequest, lead: Member, username: str, role: str) -> dict[str, Any]:
    member, new = invite_member(lead, username, role)
    user = member.user
    if new:
        return _offer_link(request, user)
    messages.warning(
        request,
        f"{user.username} already had an account here, and now has the role {role} in this study. "
        "If you meant someone else, retire them and choose another name.",
    )
    return {}


def _change_member(lead: Member, other: Member, action: str | None) -> None:
    if action == "waive":
        for mark in list_marks(other):
            if mark.state == Practice.FAILED:
                waive_practice(other, mark.round, by=lead.user)
    elif action == "retire":
        retire_member(other, by=lead.user)
    elif action == "restore":
        add_member(lead.study, other.user, other.role, by=lead.user)


@never_cache
@login_required
def users(request: HttpRequest) -> HttpResponse:
    if not signed_in_user(request).is_operator:
        raise PermissionDenied("Only the server's operator may manage its users.")
    form, offer, action = UserForm(**posted(request, "add")), {}, request.POST.get("action")
    if form.is_valid():
        with refusals_on(form):
            user = ensure_user(form.cleaned_data["username"])
            User.objects.filter(pk=user.pk).update(may_create_studies=True)
            form, offer = UserForm(), _offer_link(request, user)
    elif action in ("link", "allow", "forbid", "disable"):
        user = get_object_or_404(User, username=request.POST.get("username", ""))
        if action == "disable":
            if user == request.user:
                raise Refusal("You cannot disable yourself. Another operator can.")
            disable_user(user)
            return redirect("users")
        if action != "link":
            User.objects.filter(pk=user.pk).update(may_create_studies=action == "allow")
            return redirect("users")
        User.objects.filter(pk=user.pk).update(is_active=True)
        offer = _offer_link(request, user)
    return render(request, "accounts/users.html", {"form": form, "people": User.objects.order_by("username"), **offer})
