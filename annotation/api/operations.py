"""Makes a route of plain functions. What each declares is both enforced and published in the schema."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.http.response import HttpResponseBase
from django.urls import URLPattern, path
from django.views.decorators.cache import never_cache
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from annotation.access import find_member, signed_in_user, unblind
from annotation.api.errors import ERROR_REPLIES, UnblindingRequired
from annotation.api.policies import BearerAuthentication
from annotation.api.shapes import Shape, flag, page_of, read_input, shape, whole
from annotation.models import Member, Role, Study, User
from annotation.studies import log_event

Handler = Callable[..., Any]
_PAGING = {"page": whole("Counted from 1.", 1, high=10**9), "page_size": whole("Rows a page.", 100, high=500)}
_UNBLIND = {"unblind": flag("Agree to be unblinded. Your later ratings in this study will not count.")}


@dataclass
class ApiCall:
    """A request that has passed its checks."""

    request: Request
    query: dict[str, Any]
    body: dict[str, Any]
    membership: Member | None
    status: int

    @property
    def user(self) -> User:
        return signed_in_user(self.request)

    @property
    def member(self) -> Member:
        assert self.membership
        return self.membership

    @property
    def study(self) -> Study:
        return self.member.study

    def page(self, rows: Any, describe: Callable[[list[Any]], list[Any]] = list) -> dict[str, Any]:
        """`rows` is a sequence or an ordered query; `describe` gets only those of the page."""
        number, size = self.query["page"], self.query["page_size"]
        count = rows.count() if hasattr(rows, "query") else len(rows)
        here = self.request.build_absolute_uri()
        if settings.PUBLIC_URL:  # a proxy hides the scheme
            here = f"{settings.PUBLIC_URL}{self.request.path_info}?{self.request.query_params.urlencode()}"
        return {
            "count": count,
            "next": replace_query_param(here, "page", number + 1) if number * size < count else None,
            "previous": replace_query_param(here, "page", number - 1) if number > 1 else None,
            "results": describe(list(rows[(number - 1) * size : number * size])),
        }

    def reveal(self) -> None:
        """Call before anything that ties a response to its system, gold or labels."""
        # A cookie is not enough: following a link must not unblind anyone.
        if self.query["unblind"] and isinstance(self.request.successful_authenticator, BearerAuthentication):
            unblind(self.member)
        if not self.member.unblinded_at:
            raise UnblindingRequired


def operation(
    role: str | None = None,
    *,
    query: Mapping[str, Any] | None = None,
    body: Shape | None = None,
    reply: Shape | None = None,
    rows: Shape | None = None,
    download: bool = False,
    statuses: tuple[int, ...] = (200,),
    revealing: bool = False,
    may_reveal: bool = False,
    upload: bool = False,
) -> Callable[[Handler], Handler]:
    """`role` is the least that the study in the address asks for. `rows` is the shape of a paginated list's rows.

    The first of `statuses` is sent unless the handler sets another. With `may_reveal`, it calls `reveal` itself.
    """
    asks = revealing or may_reveal
    parameters = shape("Query", **(query or {}), **(_PAGING if rows else {}), **(_UNBLIND if asks else {}))
    output = page_of(rows) if rows else reply

    def decorate(handler: Handler) -> Handler:
        def respond(view: APIView, request: Request, **address: Any) -> HttpResponseBase:
            member = find_member(signed_in_user(request), address.pop("study"), role) if role else None
            asked = read_input(parameters, request.query_params)
            call = ApiCall(request, asked, read_input(body, request.data) if body else {}, member, statuses[0])
            if revealing:
                call.reveal()
                if rows:  # page by page, a list is an export
                    log_event(
                        call.study, call.user, "exported", f"page {asked['page']} of {handler.__name__}, by the API"
                    )
            result = handler(call, **address)
            if isinstance(result, HttpResponseBase):
                return result
            return Response(output(result).data if output else None, status=call.status)

        summary, _, more = (inspect.getdoc(handler) or "").partition("\n\n")
        notes = [more, f"For a study's {role}{'' if role == Role.LEAD else ' or above'}." if role else ""]
        notes += ["A lead who is still blind gets 409 without `unblind=true`."] * revealing
        replies: dict[Any, Any] = {status: OpenApiResponse(output, "Done.") for status in statuses}
        if download:
            replies = {(200, "application/octet-stream"): OpenApiResponse(OpenApiTypes.BINARY, "The file.")}
        respond.parser = MultiPartParser if upload else JSONParser  # type: ignore[attr-defined]
        return extend_schema(
            operation_id=handler.__name__,
            tags=[handler.__module__.rpartition(".")[2]],
            summary=summary,
            description=" ".join(filter(None, notes)),
            parameters=[parameters] if parameters().fields else [],
            request={"multipart/form-data" if upload else "application/json": body} if body else None,
            responses=replies | {status: error for status, error in ERROR_REPLIES.items() if asks or status != 409},
        )(respond)

    return decorate


def route(pattern: str, name: str, **methods: Handler) -> URLPattern:
    parsers = list({method.parser for method in methods.values()})  # type: ignore[attr-defined]
    view: type[APIView] = type(name, (APIView,), {"parser_classes": parsers, "metadata_class": None, **methods})
    return path(pattern, never_cache(view.as_view()), name=f"api-{name}")
