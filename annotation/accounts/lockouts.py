"""Until when a name is locked, after too many failed sign-ins."""

from collections import Counter
from datetime import datetime, timedelta

from axes.models import AccessAttempt
from django.conf import settings
from django.utils import timezone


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
