"""A scriptable OpenAI-compatible server on loopback.

with FakeLLM(choose=lambda text: "now" if "999" in text else "home") as llm:
    run("map", "trial", "gpt", "--model", "m", "--base-url", llm.url)
"""

import email
import itertools
import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Request:
    path: str
    headers: dict  # with names in lower case
    raw: bytes
    method: str = "POST"

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def text(self):
        """The last message: for a mapper, the prompt and response without the codebook."""
        return self.body["messages"][-1]["content"]

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")


@dataclass
class Reply:
    """`body` is text, bytes, an iterator of bytes to trickle, or anything else to send as JSON."""

    body: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


DROP = Reply()  # closes the connection without answering


def completion(content, finish_reason="stop", usage=(100, 10), model="fake-1", **message):
    """A chat completion. A dict as `content` is sent as its JSON text."""
    content = json.dumps(content) if isinstance(content, dict) else content
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content} | message,
    }
    names = ("prompt_tokens", "completion_tokens", "total_tokens")
    tokens = {"usage": dict(zip(names, usage, strict=False))} if usage else {}
    return Reply({"id": "chatcmpl-1", "object": "chat.completion", "model": model, "choices": [choice], **tokens})


def error(status, message="It went wrong.", headers=None, **details):
    return Reply({"error": {"message": message, **details}}, status, headers or {})


def broken_off(content, usage=(100, 10), **details):
    """Half a reply, with the error inside its choice."""
    reply = completion(content, "error", usage)
    reply.body["choices"][0]["error"] = details
    return reply


def fill_schema(schema, choice=None, key=""):
    """A valid value. Each enum takes `choice` (a code, or codes by key) if it offers it, and else its first."""
    if "enum" in schema:
        wanted = choice.get(key) if isinstance(choice, dict) else choice
        return wanted if wanted in schema["enum"] else schema["enum"][0]
    if schema["type"] == "object":
        return {name: fill_schema(part, choice, name) for name, part in schema["properties"].items()}
    text = "" if key.endswith("quote") else "Simulated."
    return {"string": text, "array": [], "boolean": False, "integer": 0, "number": 0}[schema["type"]]


class FakeLLM:
    """`reply(request)` gives a Reply, or None for the valid one, whose labels `choose(request.text)` picks.

    Requests inside a batch go through both too. `batches` scripts the files and batches routes.
    """

    def __init__(self, reply=None, choose=None, port=0):
        self.reply, self.choose, self.port, self.requests = reply, choose, port, []
        self.batches = FakeBatches(self)

    def complete(self, request):
        self.requests.append(request)
        if reply := self.reply(request) if self.reply else None:
            return reply
        return self.answer(request) if request.path.endswith("/chat/completions") else error(404, "No such route.")

    def answer(self, request):
        choice = self.choose(request.text) if self.choose else None
        content = fill_schema(request.schema, choice) if request.schema else choice or "Simulated."
        return completion(content, usage=(len(request.raw) // 4, 10))

    def __enter__(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()


class FakeBatches:
    """The files and batches routes. A batch runs when it is next looked at, unless `status` is not yet final.

    It runs its first `limit` requests and ends as `status`. `intercept(route, act)` may answer in a route's place,
    before or after calling `act()`. Routes are named like "POST files" and "GET files/content".
    `validate(lines)` may give the errors that fail a batch before it runs.
    """

    PAGE = 2

    def __init__(self, llm):
        self.llm, self.status, self.limit, self.intercept = llm, "completed", None, None
        self.files, self.created, self.uploads, self.requests = {}, {}, [], []
        self.validate = lambda lines: None
        self._numbers = itertools.count(1)

    def handle(self, request):
        self.requests.append(request)
        kind, key, part = [*urlsplit(request.path).path.split("/")[2:], "", ""][:3]
        route = f"{request.method} {kind}" + (f"/{part or 'id'}" if key else "")
        store = self.files if kind == "files" else self.created
        actions = {
            "POST files": lambda: self._upload(request),
            "GET files": lambda: self._list(request, [file for file, _ in self.files.values()]),
            "GET files/id": lambda: self.files[key][0],
            "GET files/content": lambda: self.files[key][1],
            "DELETE files/id": lambda: {"id": self.files.pop(key)[0]["id"], "object": "file", "deleted": True},
            "POST batches": lambda: self._create(request.body),
            "GET batches": lambda: self._list(request, list(self.created.values())),
            "GET batches/id": lambda: self._advance(self.created[key]),
        }

        def act():
            return error(404, "No such object.") if key and key not in store else Reply(actions[route]())

        return (self.intercept(route, act) if self.intercept else None) or act()

    def _list(self, request, objects):
        objects, after = objects[::-1], parse_qs(urlsplit(request.path).query).get("after")
        start = [found["id"] for found in objects].index(after[0]) + 1 if after else 0
        return {"object": "list", "data": objects[start:][: self.PAGE], "has_more": len(objects) > start + self.PAGE}

    def _store(self, name, content, purpose):
        file = {"id": f"file-{next(self._numbers)}", "object": "file", "filename": name, "purpose": purpose}
        self.files[file["id"]] = file, content
        return file

    def _upload(self, request):
        form = email.message_from_bytes(
            f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode() + request.raw
        )
        parts = {part.get_param("name", header="content-disposition"): part for part in form.get_payload()}
        self.uploads.append(parts["file"].get_payload(decode=True))
        return self._store(parts["file"].get_filename(), self.uploads[-1], parts["purpose"].get_payload())

    def _create(self, body):
        batch = {"id": f"batch_{next(self._numbers)}", "object": "batch", "status": "validating", **body}
        self.created[batch["id"]] = batch
        return batch

    def _advance(self, batch):
        if batch["status"] not in ("completed", "failed", "expired", "cancelled"):
            batch["status"] = self.status
            if self.status == "failed":
                batch["errors"] = {"data": [{"code": "token_limit_exceeded", "message": "Too many queued tokens."}]}
            elif errors := self.validate(self.files[batch["input_file_id"]][1].splitlines()):
                batch |= {"status": "failed", "errors": {"data": errors}}
            elif self.status in ("completed", "expired", "cancelled"):
                self._run(batch)
        return batch

    def _run(self, batch):
        lines = {"output": [], "error": []}
        for number, line in enumerate(map(json.loads, self.files[batch["input_file_id"]][1].splitlines())):
            result = {"id": f"batch_req_{number}", "custom_id": line["custom_id"], "response": None, "error": None}
            reply = None
            if self.limit is None or number < self.limit:
                raw = json.dumps(line["body"], ensure_ascii=False, separators=(",", ":")).encode()
                reply = self.llm.complete(Request(line["url"], {}, raw))
                result["response"] = {"status_code": reply.status, "request_id": "req", "body": reply.body}
            else:
                result["error"] = {"code": f"batch_{self.status}", "message": "This request was not executed."}
            lines["output" if reply and reply.status == 200 else "error"].append(json.dumps(result, ensure_ascii=False))
        done, failed = map(len, lines.values())
        batch["request_counts"] = {"total": done + failed, "completed": done, "failed": failed}
        for name, results in lines.items():
            content = "".join(f"{result}\n" for result in reversed(results)).encode()
            batch[f"{name}_file_id"] = self._store(name, content, "batch_output")["id"] if results else None


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # the client gave up, or was killed
            super().handle()

    def do_POST(self):
        fake, length = self.server.fake, int(self.headers.get("Content-Length", 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, self.rfile.read(length), self.command)
        if len(request.raw) < length:
            raise ConnectionError
        is_batch_api = self.path.startswith(("/v1/files", "/v1/batches"))
        reply = fake.batches.handle(request) if is_batch_api else fake.complete(request)
        if reply is DROP:
            self.close_connection = True
        else:
            self._send(reply)

    do_GET = do_DELETE = do_POST

    def _send(self, reply):
        if isinstance(chunks := reply.body, Iterator):
            framing = {"Connection": "close"}
        else:
            body = reply.body if isinstance(reply.body, str | bytes) else json.dumps(reply.body)
            chunks = [body.encode() if isinstance(body, str) else body]
            framing = {"Content-Length": len(chunks[0])}
        self.send_response(reply.status)
        for name, value in ({"Content-Type": "application/json"} | framing | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)

    def log_message(self, *arguments):
        """Keeps the tests' output clean."""
