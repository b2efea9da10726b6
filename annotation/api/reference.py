"""The OpenAPI schema, and a page that is written from it on the server."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from annotation.accounts.credentials import find_address
from annotation.rendering import render_markdown
from annotation.views.errors import error_body

Schema = dict[str, Any]
_TOPICS = "studies members imports responses rounds coding disputes mappers results downloads tokens"
# Where one of several fields must be given, the schema requires none.
_ONE_OF: dict[str, dict[str, Any]] = {
    "add_study": {"codebook": "care-bench"},
    "draw_round": {"per_system": 100},
    "top_up_round": {"size": 20},
}


@cache
def build_schema() -> Schema:
    from drf_spectacular.generators import SchemaGenerator

    return dict(SchemaGenerator().get_schema(public=True))  # type: ignore[no-untyped-call]


def serve_schema(request: HttpRequest) -> HttpResponse:
    if request.method not in ("GET", "HEAD"):
        body = error_body("method_not_allowed", "The schema can only be read.")
        return JsonResponse(body, status=405, headers={"Allow": "GET, HEAD"})
    return JsonResponse(build_schema() | {"servers": [{"url": find_address(request)}]})


@require_safe
@login_required
def show_reference(request: HttpRequest) -> HttpResponse:
    schema, base = build_schema(), find_address(request)
    topics: dict[str, list[Schema]] = {topic: [] for topic in _TOPICS.split()}
    for address, methods in schema["paths"].items():
        for method, operation in methods.items():
            topics.setdefault(operation["tags"][0], []).append(_describe(base, address, method.upper(), operation))
    return render(request, "api/reference.html", {"base": base, "topics": list(topics.items())})


def _describe(base: str, address: str, method: str, operation: Schema) -> Schema:
    query = [parameter for parameter in operation.get("parameters", []) if parameter["in"] == "query"]
    asked = {
        "properties": {each["name"]: each["schema"] | {"description": each.get("description", "")} for each in query},
        "required": [each["name"] for each in query if each.get("required")],
    }
    body_type, body = _read_content(operation.get("requestBody", {}))
    statuses = [status for status in operation["responses"] if status.startswith("2")]
    reply_type, reply = _read_content(operation["responses"][statuses[0]])
    words = [f"curl{'' if method == 'GET' else f' -X {method}'}", '-H "Authorization: Bearer $TOKEN"']
    target = base + address.replace("{", "<").replace("}", ">")
    target += "?" * bool(asked["required"]) + "&".join(f"{name}=<{name}>" for name in asked["required"])
    words.append(f"'{target}'")
    if body_type == "multipart/form-data":
        words.append("-F files=@responses.csv -F dry_run=true")
    elif body:
        fields = body["properties"]
        sample = {
            name: {"<field>": "<code>"} if fields[name].get("type") == "object" else f"<{name}>"
            for name in body.get("required", [])
        } | _ONE_OF.get(operation["operationId"], {})
        words.append(f"-H 'Content-Type: application/json' -d '{json.dumps(sample)}'")
    if reply_type == "application/octet-stream":
        words.append("--remote-name --remote-header-name")
    tables = [("Query", list(_list_fields(asked))), ("Body", list(_list_fields(body)))]
    return {
        "id": operation["operationId"],
        "method": method,
        "address": address,
        "summary": operation["summary"],
        "description": render_markdown(" ".join(operation.get("description", "").split())),
        "tables": [(title, rows) for title, rows in tables if rows],
        "statuses": " or ".join(statuses),
        "reply": list(_list_fields(reply)),
        "curl": " \\\n  ".join([" ".join(words[:2]), *words[2:]]),
    }


def _read_content(part: Schema) -> tuple[str, Schema]:
    return next(((kind, _resolve(each["schema"])) for kind, each in part.get("content", {}).items()), ("", {}))


def _resolve(schema: Schema) -> Schema:
    if "allOf" in schema:
        return _resolve(schema["allOf"][0]) | {key: value for key, value in schema.items() if key != "allOf"}
    return dict(build_schema()["components"]["schemas"][schema["$ref"].split("/")[-1]] if "$ref" in schema else schema)


def _list_fields(schema: Schema, prefix: str = "") -> Iterator[Schema]:
    for name, field in schema.get("properties", {}).items():
        field = _resolve(field)
        default = field.get("default")
        yield {
            "name": prefix + name,
            "type": _name_type(field) + " or null" * bool(field.get("nullable")),
            "required": name in schema.get("required", []),
            "default": "" if default in (None, "", [], {}) else json.dumps(default),
            "description": render_markdown(field.get("description", "")),
        }
        yield from _list_fields(_resolve(field.get("items", field)), f"{prefix}{name}{'[]' * ('items' in field)}.")


def _name_type(field: Schema) -> str:
    if "items" in field:
        return f"list of {_name_type(_resolve(field['items']))}"
    if "enum" in field:
        return " | ".join(filter(None, field["enum"]))
    return "file" if field.get("format") == "binary" else str(field.get("type", "any"))
