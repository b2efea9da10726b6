from annotation.models.accounts import ApiToken, SignInLink, User, Worker
from annotation.models.data import Chunk, Fill, Import, Item, Response, Upload
from annotation.models.labels import Decision, Exposure, Rater, Rating, Standing
from annotation.models.rounds import Assignment, Drawing, Pick, Release, Round, Stratum, Waiver
from annotation.models.studies import CodebookVersion, Event, MaskList, Member, Role, Study

__all__ = [
    "ApiToken",
    "Assignment",
    "Chunk",
    "CodebookVersion",
    "Decision",
    "Drawing",
    "Event",
    "Exposure",
    "Fill",
    "Import",
    "Item",
    "MaskList",
    "Member",
    "Pick",
    "Rater",
    "Rating",
    "Release",
    "Response",
    "Role",
    "Round",
    "SignInLink",
    "Standing",
    "Stratum",
    "Study",
    "Upload",
    "User",
    "Waiver",
    "Worker",
]
