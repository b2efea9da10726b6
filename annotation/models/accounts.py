"""What belongs to the server and to no study: accounts, their credentials, and workers."""

from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True)
    is_active = models.BooleanField(default=True)
    is_operator = models.BooleanField(default=False)
    may_create_studies = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "username"

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="one_user_a_name")]

    @property
    def creates_studies(self) -> bool:
        return self.is_operator or self.may_create_studies


class SignInLink(models.Model):
    """A one-time link that sets a password, or opens a study to someone who has one. Only the secret's hash is kept."""

    class End(models.TextChoices):
        USED = "used"
        REPLACED = "replaced"
        OVERTAKEN = "overtaken", "Another link was used"
        RETIRED = "retired"
        ORPHANED = "orphaned", "Its sender no longer leads"
        DISABLED = "disabled"

    user = models.ForeignKey(User, models.CASCADE, related_name="links")
    digest = models.CharField(max_length=64, unique=True)
    made_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)
    ended = models.CharField(max_length=9, choices=End, blank=True, help_text="why `used_at` is set, where known")


class ApiToken(models.Model):
    """Only the secret's hash is kept; `hint` lets its owner tell tokens apart."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=16)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True)


class Worker(models.Model):
    """A process that takes jobs from the broker, and when it was last heard from."""

    name = models.TextField(unique=True)
    seen_at = models.DateTimeField()
