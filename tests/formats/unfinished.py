"""A study with every kind of work under way, as an upgrade finds it, and the checks that a later version finishes it.

It goes through commands and pages alone, so that the first half runs in a checkout of any release.
"""

import json
import re
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from html import unescape
from http.cookiejar import CookieJar
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, Request, build_opener

from tests.fake_llm import DROP, FakeLLM

STUDY, PASSWORD = "unfinished", "a long test password"
PAGES, API = f"/studies/{STUDY}/", f"/api/v1/studies/{STUDY}/"
ITEMS, ANSWERED = 6, 3
NEVER = datetime(2200, 1, 1, tzinfo=UTC)


class Visitor:
    """A browser without scripts; with a token, a program."""

    def __init__(self, server, token=None):
        self.url, self.opener = server.url, build_opener(HTTPCookieProcessor(CookieJar()))
        self.opener.addheaders = [("Authorization", f"Bearer {token}")] if token else []

    def get(self, path):
        with self.opener.open(self.url + path) as reply:
            return reply.read().decode()

    def send(self, method, path, **body):
        headers = {"Content-Type": "application/json"}
        request = Request(self.url + path, json.dumps(body).encode(), headers, method=method)
        with self.opener.open(request) as reply:
            return json.load(reply)

    def submit(self, path, **fields):
        with self.opener.open(self.url + path, urlencode(read_hidden(self.get(path)) | fields).encode()) as reply:
            return reply.read().decode()

    def sign_in(self, name):
        assert "Sign out" in self.submit("/sign-in/", username=name, password=PASSWORD)
        return self


def read_hidden(page):
    found = re.findall(r'<input [^>]*type="hidden" name="(\w+)" value="([^"]*)"', page)
    return {name: unescape(value) for name, value in found}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def write_rows(path, pairs, count=1):
    """Items named after the file."""
    header = "system_a,response_a,system_b,response_b" if pairs else "system,response"
    rows = (
        f"{path.stem}{n},My head has hurt for {n} days.,alpha,Rest for {n} days." + f",beta,Call us in {n}." * pairs
        for n in range(2, count + 2)
    )
    path.write_text("\n".join([f"item,prompt,{header}", *rows, ""]))
    return path


@contextmanager
def losing_the_database_at(statement):
    """So nothing is cleared up, as after a power cut."""
    from django.core.management import CommandError
    from django.db import OperationalError, connection

    lost = []

    def execute(execute, sql, *rest):
        if lost or sql.startswith(statement):
            lost.append(sql)
            raise OperationalError("gone")
        return execute(sql, *rest)

    with connection.execute_wrapper(execute), suppress(CommandError):
        yield
    assert lost


def map_with(name, url):
    return "map", STUDY, name, "--model", name, "--base-url", url, "--round", "main", "--concurrency", 1


def leave_unfinished(folder, product, run, codebook, port):
    """Gives what `finish` needs to know. `run` runs a command in this process, on the product's database."""
    from annotation.models import Study, User

    run("create", STUDY, "--codebook", codebook)
    codebook = Study.objects.get(name=STUDY).codebook
    pairs, field = codebook.subject == "pair", codebook.fields[0]
    run("import", STUDY, write_rows(product.folder / "first.csv", pairs, ITEMS))
    run("sample", STUDY, "main", "--all", "--seed", 1)
    for name, role in {"una": "lead", "cody": "coder", "wanda": "coder"}.items():
        run("invite", STUDY, name, "--role", role)
    lead = User.objects.get(username="una")
    lead.set_password(PASSWORD)
    lead.save()
    tokens = {name: run("token", name).strip() for name in ("una", "cody")}
    run("workbook", STUDY, "--for", "wanda", "--size", 2, "--output", folder / "wanda.xlsx")
    with product.serve() as server:
        claim = Visitor(server, tokens["cody"]).send("POST", API + "next/")["assignment"]
    vendor = _break_off_runs(product, run, tokens["una"], port)
    uploads = _leave_uploads(product, lead, pairs)
    with losing_the_database_at('UPDATE "annotation_import" SET "published_at"'):
        run("import", STUDY, write_rows(product.folder / "killed.csv", pairs))
    answer = {field.key: field.labels[0].code}
    return {"tokens": tokens, "claim": claim, "answer": answer, "pairs": pairs, "uploads": uploads, "vendor": vendor}


def _break_off_runs(product, run, token, port):
    """A server and a terminal are each killed with a call open, and the vendor is left with a batch."""
    from mapping.models import Call

    killed, asked = threading.Event(), Counter()

    def hang(request):
        asked[model := request.body["model"]] += 1
        return DROP if asked[model] > ANSWERED and killed.wait(120) else None

    def kill(process, name):
        wait_until(lambda: asked[name] > ANSWERED == Call.objects.filter(mapper__rater__name=name).count())
        process.kill()

    with FakeLLM(hang, port=port) as llm:
        run("endpoint", "add", "lab", "--base-url", llm.url)
        with product.serve() as server:
            settings = {"mapper": "served", "model": "served", "endpoint": "lab", "round": "main", "concurrency": 1}
            Visitor(server, token).send("POST", API + "runs/", **settings)
            kill(server, "served")
        with subprocess.Popen(product.command(*map_with("typed", llm.url)), env=product.environment) as terminal:
            kill(terminal, "typed")
        killed.set()
        llm.reply, llm.batches.status = None, "in_progress"
        run(*map_with("batched", llm.url), "--batch", "--no-wait")
        run("generate", STUDY, "gamma", "--model", "writer", "--base-url", llm.url, "--background")
    files = {key: [file, content.decode()] for key, (file, content) in llm.batches.files.items()}
    return {"port": port, "files": files, "batches": llm.batches.created}


def _leave_uploads(product, lead, pairs):
    """One in each state short of done. Gives their pages."""
    from importlib import import_module

    from django.conf import settings
    from django.test import Client

    from annotation.models import Upload

    client, pages = Client(headers={"Host": "localhost"}), {}
    client.force_login(lead, "annotation.accounts.sessions.PasswordBackend")
    for state in ("refused", "ready", "importing", "previewing"):
        path = write_rows(product.folder / f"{state}.csv", pairs)
        if state == "refused":
            path.write_text(path.read_text().replace("item,prompt", "item,gold"))
        with path.open("rb") as file:
            pages[state] = client.post(PAGES + "import/", {"files": file}).url
        upload = Upload.objects.filter(pk=Upload.objects.latest("pk").pk)
        if state != "previewing":
            import_module(settings.BACKGROUND_WORK["upload"]).carry_out(upload.get().pk)
        if state == "importing":
            form = read_hidden(client.get(pages[state]).content.decode())
            client.post(pages[state], form | {"action": "import"})
        assert upload.get().state == state
        upload.update(updated_at=NEVER)  # or it would expire in a week
    return pages


@contextmanager
def resuming_vendor(left):
    """The endpoint that the mappers name. It must listen before any server starts, since that resumes their runs."""
    with FakeLLM(port=left["vendor"]["port"]) as llm:
        llm.batches.files = {key: (file, text.encode()) for key, (file, text) in left["vendor"]["files"].items()}
        llm.batches.created = left["vendor"]["batches"]
        yield llm


def finish(folder, left, server, run, llm, scratch):
    lead, coder = Visitor(server).sign_in("una"), Visitor(server, left["tokens"]["cody"])
    program = Visitor(server, left["tokens"]["una"])
    _finish_uploads(lead, program, left["uploads"])

    coder.send("PUT", f"/api/v1/assignments/{left['claim']}/", values=left["answer"])
    run("workbook", STUDY, "--load", _fill_workbook(folder / "wanda.xlsx", left["answer"], scratch))
    run("sample", STUDY, "later", "--all", "--coders", 3)
    coder.send("PUT", f"/api/v1/assignments/{coder.send('POST', API + 'next/')['assignment']}/", values=left["answer"])

    run(*map_with("typed", llm.url))
    run(*map_with("batched", llm.url), "--batch")
    wait_until(lambda: not re.search('"(waiting|running)"', program.get(API + "runs/")))
    run("generate", STUDY, "gamma", "--model", "writer", "--base-url", llm.url)

    run("export", STUDY, "--format", "long", "--output", path := scratch / "long.jsonl")
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    rated = {(row["rater"], row["item"], row.get("system")) for row in rows if row["label"]}  # a pair has two rows
    labelled = Counter(rater for rater, *_ in rated)
    assert labelled == {"cody": 2, "wanda": 2, "served": ITEMS, "typed": ITEMS, "batched": ITEMS}, labelled
    # No call is paid for twice. A batch had been tried with one ordinary call.
    calls, asked = ITEMS * (1 + left["pairs"]), Counter(request.body["model"] for request in llm.requests)
    assert asked.pop("writer") >= ITEMS and not llm.batches.uploads
    assert asked == {"served": calls - ANSWERED, "typed": calls - ANSWERED, "batched": calls - 1}, asked


def _finish_uploads(lead, program, pages):
    def list_imported():
        return {name for each in json.loads(program.get(API + "imports/"))["results"] for name in each["files"]}

    assert "refused.csv" in lead.get(PAGES + "import/")
    assert "My head has hurt" in lead.get(pages["refused"])
    wait_until(lambda: "importing.csv" in list_imported())
    for state in ("ready", "previewing"):
        wait_until(lambda page=pages[state]: 'value="import"' in lead.get(page))
        lead.submit(pages[state], action="import")
        wait_until(lambda name=f"{state}.csv": name in list_imported())
    assert list_imported() == {"first.csv", "importing.csv", "ready.csv", "previewing.csv"}


def _fill_workbook(path, answer, scratch):
    import openpyxl

    book = openpyxl.load_workbook(path)
    column = next(cell.column for cell in book["Coding"][1] if cell.value == "Note") - 1
    for row in (2, 3):
        book["Coding"].cell(row, column, *answer.values())
    book.save(filled := scratch / path.name)
    return filled
