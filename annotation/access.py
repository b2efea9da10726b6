"""Who may open which part of a study. A lead may see everything, but is asked first, and then no longer codes blind."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.template.defaultfilters import date
from django.utils import timezone
from django.views.decorators.cache import never_cache

from annotation.accounts.members import add_member
from annotation.errors import NotFound
from annotation.models import Assignment, Member, Release, Role, Standing, Study, User
from annotation.studies import log_event

View = Callable[..., HttpResponseBase]
FEWEST_CODED = 10


class ShutOut(NotFound):
    """The caller is a member of the study, but may not work in it now."""


def signed_in_user(request: Any) -> User:
    assert isinstance(request.user, User)
    return request.user


def find_member(user: User, study_name: str, role: str = Role.CODER) -> Member:
    """To an outsider, a study that exists looks like one that does not."""
    member = Member.objects.select_related("study").filter(user=user, study__name=study_name).first()
    # Release 1 let a lead demote or retire an operator, and so may an archive.
    displaced = user.is_operator and not (member and member.leads and not member.retired_at and not member.pending)
    if displaced and (study := Study.objects.filter(name=study_name).first()):
        member = add_member(study, user, Role.LEAD, by=user)
    if not member:
        raise NotFound("There is no such study, or you are not one of its members. Ask its lead for an invitation.")
    if member.retired_at:
        raise ShutOut(
            f"You were retired from {study_name} on {date(member.retired_at, 'j F Y')}. "
            "Your labels are kept, and its lead can bring you back."
        )
    if member.pending and user.has_usable_password():  # see `open_memberships`
        raise ShutOut(f"To enter {study_name}, open the link that its lead sent you, or ask them for a new one.")
    if not member.has_role(role):
        raise PermissionDenied(f"Only a study's {role} may do this, and you are its {member.role}.")
    member.user = user
    return member


def study_page(role: str) -> Callable[[View], View]:
    """For a view at `studies/<study>/…`, which is then called as `view(request, member, …)`."""

    def decorate(view: View) -> View:
        @never_cache
        @login_required
        @wraps(view)
        def guarded(request: HttpRequest, study: str, **arguments: Any) -> HttpResponseBase:
            member = find_member(signed_in_user(request), study, role)
            request.member = member  # type: ignore[attr-defined]  # for the navigation
            return view(request, member, **arguments)

        return guarded

    return decorate


def unblind(member: Member) -> None:
    if not member.unblinded_at:
        member.unblinded_at = timezone.now()
        member.save(update_fields=["unblinded_at"])
        log_event(member.study, member.user, "unblinded")


def figures_page(view: View) -> View:
    """In place of `study_page`, for figures from people's labels. The first few would give their responses away."""

    @study_page(Role.LEAD)
    @wraps(view)
    def hold_back(request: HttpRequest, member: Member) -> HttpResponseBase:
        if not member.unblinded_at and _has_only_begun(member):
            return _ask_to_unblind(request, member, "studies/too_early.html")
        return view(request, member)

    return hold_back


def _has_only_begun(member: Member) -> bool:
    """Others' labels hide nothing, since results can be narrowed to one coder's."""
    own = member.rater.ratings.filter(source=None, standing=Standing.INDEPENDENT).values("response")
    if not 0 < len(own.distinct()[:FEWEST_CODED]) < FEWEST_CODED:
        return False
    slots = Assignment.objects.filter(Q(coder=None) | Q(coder=member.rater), round__study=member.study)
    left = slots.exclude(stage=Assignment.Stage.RESERVE).exclude(response__in=own)
    skipped = Release.objects.filter(coder=member.rater, cause=Release.Cause.SKIPPED).values("response")
    return left.exclude(response__in=skipped).exists()


def _ask_to_unblind(request: HttpRequest, member: Member, template: str) -> HttpResponseBase:
    if not request.POST.get("unblind"):
        return render(request, template, {"fewest": FEWEST_CODED})
    unblind(member)
    return redirect(request.get_full_path())


def revealing_page(view: View) -> View:
    """In place of `study_page`, for a page that ties a response to its system, gold or labels."""

    @study_page(Role.LEAD)
    @wraps(view)
    def ask_first(request: HttpRequest, member: Member, **arguments: Any) -> HttpResponseBase:
        if request.POST.get("unblind") or not member.unblinded_at:
            return _ask_to_unblind(request, member, "studies/unblind.html")
        return view(request, member, **arguments)

    return ask_first
