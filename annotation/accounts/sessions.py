"""Django's session store and password backend, with plain SQL for the two reads that start every request."""

from typing import Any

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
