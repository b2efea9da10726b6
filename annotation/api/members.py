"""A study's people."""

from datetime import datetime
from typing import Any

from rest_framework import serializers

from annotation.accounts import members
from annotation.accounts.credentials import link_address
from annotation.api.operations import ApiCall, operation
from annotation.api.shapes import shape
from annotation.errors import NotFound
from annotation.models import Role

Member = shape(
    "Member",
    id=int,
    username=serializers.CharField(source="user.username"),
    role=str,
    joined_at=datetime,
    unblinded_at=datetime | None,
    retired_at=datetime | None,
    pending=serializers.BooleanField(help_text="They have yet to open this study's link."),
)
Invitation = shape(
    "Invitation", username=serializers.CharField(max_length=150), role=serializers.ChoiceField(Role.values)
)
Invited = shape(
    "Invited",
    member=Member,
    link=str | None,
    change=serializers.ChoiceField([change.value for change in members.MemberChange]),
    earlier_role=str | None,
    notices=list[str],
)


@operation(Role.LEAD, query={"role": serializers.ChoiceField(Role.values, default=None)}, rows=Member)
def list_members(call: ApiCall) -> Any:
    """List the members, retired ones too."""
    found = call.study.members.select_related("user").order_by("id")
    return call.page(found.filter(role=call.query["role"]) if call.query["role"] else found)


@operation(Role.LEAD, body=Invitation, reply=Invited, statuses=(201,))
def invite_member(call: ApiCall) -> Any:
    """Invite someone, change their role, or bring them back.

    `change` says which it was. An operator stays a lead. `link` lets the person in, and ends their earlier link to
    this study. It is null if their password, or a link that they hold, already does: if you meant someone else, retire
    them and choose another name.
    """
    admission = members.invite_member(call.member, call.body["username"], call.body["role"])
    return {
        "member": admission.member,
        "link": admission.secret and link_address(admission.secret, call.request),
        "change": admission.change,
        "earlier_role": admission.earlier_role,
        "notices": [admission.summary, *admission.notices],
    }


@operation(Role.LEAD, statuses=(204,))
def retire_member(call: ApiCall, id: int) -> None:
    """Retire a member. Their access and links end, and their ratings stay. An operator cannot be retired."""
    if not (other := call.study.members.filter(pk=id).first()):
        raise NotFound("This study has no such member. Take the `id` from its list of members.")
    members.retire_member(other, by=call.user)
