"""Signing in, invitation links, and a person's own account."""

import secrets

from axes.helpers import get_client_username
from axes.utils import reset as clear_lockout
from django import forms
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from annotation.access import signed_in_user
from annotation.accounts.credentials import find_link, list_pending_memberships, make_token, revoke_tokens, use_link
from annotation.accounts.sessions import find_lockouts
from annotation.errors import NotFound
from annotation.models import User
from annotation.text import join_words
from annotation.views.forms import posted, redirect_with_secret, render_with_secret

DEMO_LINKS: dict[str, str] = {}
"""The page that a link leads to, by its secret. Only `adjudica demo` fills it, with the link that it prints."""


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That name and password do not match. If you forgot it, ask your study's lead for a new link.",
    }

    def clean_username(self) -> str:
        """Many spellings find one account, so failed tries are counted under its own."""
        typed = str(self.cleaned_data["username"])
        return User.objects.filter(username__iexact=typed).values_list("username", flat=True).first() or typed.lower()


class NewPasswordForm(forms.Form):
    password = forms.CharField(
        label="Choose a password",
        help_text="At least 8 characters, and not a common one.",
        strip=False,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password", "autofocus": True}),
    )


class DemoPasswordForm(forms.Form):
    password = forms.CharField(
        label="Choose a password (optional)",
        help_text="Without one, you come back by running the demo again. Any earlier password stops working.",
        required=False,
        strip=False,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    def clean_password(self) -> str:
        """A random one shuts out whoever held the old one, and keeps pending studies closed, as any other does."""
        return self.cleaned_data["password"] or secrets.token_urlsafe(32)


sign_in = LoginView.as_view(template_name="accounts/sign_in.html", authentication_form=SignInForm)


def locked(request: HttpRequest, reply: HttpResponse, credentials: dict[str, str] | None = None) -> HttpResponse:
    """Axes shows this in place of the sign-in page."""
    name = get_client_username(request, credentials)
    return render(request, "accounts/locked.html", {"until": find_lockouts([name]).get(name)}, status=429)


@never_cache
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Only the POST uses the link up, so a mail scanner that opens it does no harm."""
    try:
        invitation = find_link(secret)
    except NotFound as reason:
        return render(request, "accounts/spent.html", {"reason": reason.message}, status=404)
    user, demo = invitation.link.user, DEMO_LINKS.get(secret)
    form = (DemoPasswordForm if demo else NewPasswordForm)(**posted(request))
    if not invitation.sets_password:
        waiting = [member.study.name for member in list_pending_memberships(invitation.link.made_by, user)]
        if request.method == "POST" and request.user == user:
            use_link(secret)
            messages.success(request, f"You have joined {join_words(waiting)}.")
            return redirect("home")
        return render(request, "accounts/accept.html", {"invited": user, "studies": join_words(waiting)})
    if not form.is_valid():
        return render(request, "accounts/demo.html" if demo else "accounts/join.html", {"form": form, "invited": user})
    user = use_link(secret, form.cleaned_data["password"])
    clear_lockout(username=user.username)
    login(request, user, backend="annotation.accounts.sessions.PasswordBackend")
    return redirect(demo or "start")


@never_cache
@login_required
def account(request: HttpRequest) -> HttpResponse:
    user, action = signed_in_user(request), request.POST.get("action")
    form = PasswordChangeForm(user, request.POST if action == "password" else None)
    form.fields["old_password"].widget.attrs.pop("autofocus")
    form.fields["new_password1"].help_text = NewPasswordForm.base_fields["password"].help_text
    context = {"form": form, "tokens": user.tokens.filter(revoked_at=None).order_by("id")}
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is changed, and you are signed out everywhere else.")
        return redirect("account")
    if action == "token":
        return redirect_with_secret(request, token=make_token(user))
    if action == "revoke":
        revoke_tokens(user.tokens.filter(hint=request.POST.get("hint", "")))
        messages.success(request, "The token no longer works.")
        return redirect("account")
    return render_with_secret(request, "accounts/account.html", context)
