"""Signing in: lockouts, and Django's session store and password backend, in plain SQL as they start every request."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Any

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.auth.backends import ModelBackend
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone

from annotation.models import User
from annotation.storage.bulk import read_row


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        session = read_row(Session, "session_key = %s", [self.session_key])
        if session and session.expire_date > timezone.now():
            return self.decode(session.session_data)
        return super().load()  # which forgets the key


class PasswordBackend(ModelBackend):
    def get_user(self, user_id: Any) -> User | None:
        user = read_row(User, "id = %s", [int(user_id)])
        return user if user and self.user_can_authenticate(user) else None


def find_lockouts(names: list[str]) -> dict[str, datetime]:
    """For each locked name, the first whole minute at which it is free."""
    pause = settings.AXES_COOLOFF_TIME
    recent = AccessAttempt.objects.filter(username__in=names, attempt_time__gte=timezone.now() - pause)
    failures, ends = Counter[str](), dict[str, datetime]()
    # Axes keeps a count for each browser, and each lapses by itself. The lock ends once too few are left.
    for attempt in recent.order_by("-attempt_time"):
        name, at = str(attempt.username), attempt.attempt_time
        failures[name] += attempt.failures_since_start
        if failures[name] >= settings.AXES_FAILURE_LIMIT:
            ends.setdefault(name, (at + pause + timedelta(minutes=1)).replace(second=0, microsecond=0))
    return ends
