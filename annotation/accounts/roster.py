"""What People shows of each member, in as many queries for a hundred people as for one."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from annotation.accounts.lockouts import find_lockouts
from annotation.accounts.members import stamp_member
from annotation.accounts.reach import links_into, select_resettable
from annotation.models import Member
from annotation.rounds.pace import count_coded, count_hasty
from annotation.rounds.practice import Mark, Practice, mark_coders


@dataclass(frozen=True)
class Person:
    member: Member
    coded: int
    hasty: int
    marks: list[Mark]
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
