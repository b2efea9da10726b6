"""What an institution relies on when it hosts the product: the examples in deploy/, the log, and the headers."""

import http.client
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from django.db import IntegrityError, connection
from playwright.sync_api import expect

from adjudica.queued_sqlite import base as queued
from annotation.accounts.credentials import make_link, make_token
from annotation.models import Rating, Response
from mapping.endpoints import add_endpoint
from tests.browser.chromium import PASSWORD, wait_out_pause
from tests.browser.conftest import browser, open_page  # noqa: F401
from tests.builders import make_member, make_response, make_responses, make_round, sign_in
from tests.fake_llm import FakeLLM, error
from tests.product import ROOT, Product
from tests.routes import list_routes

HOST, PREFIX = "adjudica.localhost", "/lab/coding"  # browsers take any *.localhost for loopback


def require(program):
    if not (path := shutil.which(program) or shutil.which(program, path="/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This test needs {program} on PATH")
    return path


def wait_for(done):
    deadline = time.monotonic() + 60
    while not done():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def find_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def fetch(url, method="GET", body=None, trust=None, **headers):
    """Always from loopback, whatever host the address names."""
    address = urlsplit(url)
    with closing(http.client.HTTPConnection("127.0.0.1", address.port, timeout=60)) as link:
        link.connect()
        if address.scheme == "https":
            link.sock = ssl.create_default_context(cafile=trust).wrap_socket(link.sock, server_hostname=HOST)
        headers = {"Host": address.netloc, "Content-Type": "application/json"} | headers
        link.request(method, url.partition(address.netloc)[2], body and json.dumps(body), headers)
        reply = link.getresponse()
        reply.text = reply.read().decode()
        return reply


@contextmanager
def running(command, port, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            wait_for(lambda: process.poll() is not None or listens(port))
            assert process.poll() is None
            yield
        finally:
            process.terminate()


def run_nginx(folder, plain, secure, behind):
    nginx, text = require("nginx"), (ROOT / "deploy/nginx.conf").read_text()
    certify = f"req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN={HOST} -addext"
    subprocess.run(
        [require("openssl"), *certify.split(), f"subjectAltName=DNS:{HOST}"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    for example, ours in {
        "listen 80;": f"listen 127.0.0.1:{plain};",
        "listen 443 ": f"listen 127.0.0.1:{secure} ",
        "127.0.0.1:8000;": f"127.0.0.1:{behind};",
        "https://example.org": f"https://{HOST}:{secure}",
        "example.org": HOST,
        "location /adjudica/": f"location {PREFIX}/",
        "/etc/ssl/adjudica": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert example in text
        text = text.replace(example, ours)
    spools = "".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log {folder}/main.log; events {{}}\n"
        f"http {{ access_log {folder}/default.log; {spools}\n{text}}}"
    )
    return running([nginx, "-p", folder, "-e", "stderr", "-c", folder / "nginx.conf"], secure)


def walk_as_coder(page, base):
    expect(page.locator("#count")).to_contain_text("0 done")
    wait_out_pause(page)
    page.keyboard.press("2")
    expect(page.locator("#count")).to_contain_text("1 done")
    wait_for(Rating.objects.exists)
    assert Rating.objects.get().values == {"urgency": "visit"}
    assert {(cookie["path"], cookie["secure"]) for cookie in page.context.cookies()} == {(f"{PREFIX}/", True)}
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url(f"{base}/sign-in/")
    page.goto(f"{base}/account")
    page.locator("[name=username]").fill("coder")
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{base}/account/")


def walk_as_lead(page, base, folder):
    rows = "".join(f"n{number},beta,Help.,{'word ' * 2000}\n" for number in range(150))  # over nginx's default 1 MB
    (folder / "more.csv").write_text(f"item,system,prompt,response\n{rows}")
    page.goto(f"{base}/studies/trial/import/")
    page.get_by_label("Files").set_input_files(folder / "more.csv")
    page.get_by_role("button", name="Upload and preview").click()
    page.get_by_role("button", name="Import", exact=True).click()
    page.get_by_role("heading", name="Imported").wait_for()
    assert Response.objects.filter(system="beta").count() == 150
    pages = page.locator("header a[href]").evaluate_all("links => links.map(link => link.href)")
    assert len(pages) > 5
    for address in [*pages, f"{base}/api/v1/", f"{base}/studies/trial/responses/?q=searchedtext"]:
        assert page.goto(address).ok, address
        named = page.locator("[href], [src], form").evaluate_all(
            "all => all.map(e => ['href', 'src', 'action'].map(name => e.getAttribute(name)).find(Boolean) ?? '')"
            ".map(address => new URL(address, location).href)"
        )
        assert [link for link in named if not link.startswith(f"{base}/")] == []


@pytest.mark.thorough
def test_the_nginx_example_serves_a_study_over_https_under_a_prefix(transactional_db, study, open_page, tmp_path):  # noqa: F811
    make_responses(study, 3)
    make_round(study, coders=1)
    plain, secure, behind = find_ports(3)
    base, trust = f"https://{HOST}:{secure}{PREFIX}", tmp_path / "certificate.pem"
    product = Product(tmp_path, ADJUDICA_HOME=str(settings.HOME), ADJUDICA_URL=base)
    lead = make_member(study, "lead", "lead").user
    api = {"trust": trust, "Authorization": f"Bearer {make_token(lead)}"}
    with run_nginx(tmp_path, plain, secure, behind):
        with running(product.command("serve", "--port", behind), behind, env=product.environment):
            invited = fetch(
                f"{base}/api/v1/studies/trial/members/", "POST", {"username": "coder", "role": "coder"}, **api
            )
            links = [json.loads(invited.text)["link"], f"{base}/join/{make_link(lead)}/"]
            assert links[0].startswith(f"{base}/join/")
            walk_as_coder(open_page(links[0], ignore_https_errors=True), base)
            walk_as_lead(open_page(links[1], ignore_https_errors=True), base, tmp_path)

            first = json.loads(fetch(f"{base}/api/v1/studies/trial/members/?page_size=1", **api).text)
            assert first["next"].startswith(f"{base}/api/v1/studies/trial/members/?")
            assert json.loads(fetch(first["next"], **api).text)["results"][0]["username"] == "coder"
            assert (
                fetch(f"{base}/healthz", trust=trust).text == fetch(f"http://127.0.0.1:{behind}/healthz").text == "ok\n"
            )
            style = fetch(f"{base}/static/adjudica.css", trust=trust)
            assert style.headers.get_content_type() == "text/css"
            assert style.headers["Strict-Transport-Security"]
            assert fetch(base, trust=trust).headers["Location"] == f"{base}/"
            assert fetch(f"{base}/", trust=trust).headers["Location"] == f"{PREFIX}/sign-in/?next={PREFIX}/"
            assert (
                fetch(links[0].replace("https", "http").replace(f":{secure}", f":{plain}")).headers["Location"]
                == links[0]
            )

            wrong_host = fetch(f"{base}/sign-in/", trust=trust, Host="other.localhost")
            wrong_origin = fetch(f"{base}/sign-in/", "POST", trust=trust, Origin="https://other.localhost")
            assert (wrong_host.status, wrong_origin.status) == (400, 403)
            assert "ADJUDICA_URL" in wrong_host.text
            assert "ADJUDICA_URL" in wrong_origin.text
        assert fetch(f"{links[0]}?q=searchedtext", trust=trust).status == 502
    logged = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    assert f"GET {PREFIX}/healthz 200" in logged
    assert "GET /join/- 502" in logged
    assert [secret for secret in ("searchedtext", *(link.split("/")[-2] for link in links)) if secret in logged] == []


@pytest.mark.parametrize("name", ["adjudica-web.service", "adjudica-worker.service"])
def test_systemd_accepts_the_units(name, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("This test needs systemd-analyze on PATH")
    text = (ROOT / "deploy" / name).read_text()
    (tmp_path / name).write_text(text.replace("/opt/adjudica/bin/adjudica", sys.executable))
    result = subprocess.run(["systemd-analyze", "verify", tmp_path / name], capture_output=True, text=True)
    assert result.returncode == 0
    assert name not in result.stderr


@pytest.mark.thorough
def test_the_deployment_check_is_clean_with_a_public_https_address(tmp_path):
    product = Product(tmp_path, ADJUDICA_HOME=str(tmp_path), ADJUDICA_URL="https://example.org/adjudica")
    product.environment.pop("DJANGO_ALLOW_ASYNC_UNSAFE", None)  # set while the browser is open
    assert "no issues" in product.run("check", "--deploy", "--fail-level", "WARNING")


# `serve`, with a view, a job, a thread and a task that each crash with the study's text in their exception.
CRASHING = """
import asyncio, os, threading, django
os.environ["DJANGO_SETTINGS_MODULE"] = "adjudica.settings"
django.setup()
import annotation.api.coding, mapping.background
from adjudica.cli import main
from annotation.models import Response

def crash(text):
    raise ValueError(text) from KeyError(text)

async def lose_task(text):
    async def task():
        crash(text)
    asyncio.create_task(task())
    await asyncio.sleep(0)

def run_then_crash(pk, execute=mapping.background.carry_out):
    execute(pk)
    text = Response.objects.get().text
    (thread := threading.Thread(target=crash, args=[text])).start()
    thread.join()
    asyncio.run(lose_task(text))
    crash(text)

annotation.api.coding.skip_assignment = lambda member, key, reason: crash(reason)
mapping.background.carry_out = run_then_crash
main()
"""


@pytest.mark.thorough
def test_the_log_is_useful_and_holds_no_text_or_secret_even_after_crashes(transactional_db, study, tmp_path):
    make_response(study, text="privateresponse", prompt="privateprompt")
    make_round(study, coders=1)
    lead, (port,), log = make_member(study, "lead", "lead").user, find_ports(1), tmp_path / "log"
    token, link, base = make_token(lead), make_link(lead), f"http://127.0.0.1:{port}"
    product = Product(tmp_path, ADJUDICA_HOME=str(settings.HOME), ADJUDICA_LOG="info", LAB_KEY="privatekey")
    command, replies = (
        [sys.executable, "-c", CRASHING, "serve", "--port", str(port)],
        [error(500, "privateprompt privatekey")],
    )

    def post(path, body=None):
        return fetch(f"{base}/api/v1/{path}", "POST", body, Authorization=f"Bearer {token}")

    with (
        FakeLLM(reply=lambda request: replies and replies.pop()) as llm,
        log.open("w") as stderr,
        running(command, port, env=product.environment, cwd=ROOT, stderr=stderr),
    ):
        add_endpoint("lab", llm.url, "LAB_KEY")
        for path in (f"/join/{link}/", f"/join/{link}/x", "/sign-in/?q=privateprompt", "/privateprompt"):
            fetch(base + path)
        assert fetch(f"{base}/join/{link}/", "POST").status == 403
        assert fetch(f"{base}/join/{link}/", Host="privateprompt").status == 400
        key = json.loads(post("studies/trial/next/").text)["assignment"]
        assert post(f"assignments/{key}/skip/", {"reason": "privateresponse"}).status == 500
        assert post("studies/trial/runs/", {"mapper": "gpt", "endpoint": "lab", "model": "m"}).status == 202
        wait_for(lambda: re.search(r"The mapper job \d+ broke off", log.read_text()))
    assert llm.requests[-1].headers["authorization"] == "Bearer privatekey"
    logged = log.read_text()
    assert re.search(rf"POST /api/v1/studies/<str:study>/next/ 200 \d+ ms user={lead.pk}", logged)
    for useful in ("GET /join/<str:secret>/ 200", "DisallowedHost", "A thread broke off", "ERROR asyncio", "coding.py"):
        assert useful in logged
    assert logged.count("ValueError") >= 4
    secrets = ("privateprompt", "privateresponse", "privatekey", token, link, key, settings.SECRET_KEY)
    assert [secret for secret in secrets if secret in logged] == []


@pytest.mark.thorough
def test_every_kind_of_reply_has_the_strict_policy(study, client, settings, monkeypatch):
    make_responses(study)
    client.raise_request_exception = False
    replies = [client.get(path) for path in ("/", "/api/v1/studies/", "/static/icon.svg", "/nowhere", "/%00")]
    replies.append(client.get("/", headers={"Host": "other.localhost"}))
    sign_in(client, make_member(study, "lead", "lead"))
    replies += [client.options(route.fill({"study": "trial"})) for route in list_routes()]
    replies += [client.get(path) for path in ("/account/", "/api/v1/", "/api/v1/studies/trial/report/", "/users/")]
    monkeypatch.setattr("annotation.views.studies.list_studies", lambda user: 1 / 0)
    replies.append(client.get("/"))
    settings.SECURE_SSL_REDIRECT = True
    replies.append(type(client)().get("/"))
    assert {200, 301, 302, 400, 401, 403, 404, 500} <= {reply.status_code for reply in replies}
    strict = {f"{name} 'none'" for name in ("default-src", "base-uri", "frame-ancestors")}
    strict |= {f"{name} 'self'" for name in ("script-src", "style-src", "img-src", "connect-src", "form-action")}
    for reply in replies:
        assert set(reply.headers.get("Content-Security-Policy", "").split("; ")) == strict, reply.request["PATH_INFO"]
        if reply.streaming:
            b"".join(reply.streaming_content)


def test_no_template_script_or_stylesheet_names_another_host():
    files = [path for path in (ROOT / "templates").rglob("*") if path.suffix in (".html", ".js", ".css", ".svg")]
    assert len(files) > 30
    address = re.compile(r"""(?:\b(?:https?|wss?|ftp):|["'`(=]\s*)//[\w\[][^\s"'`)<]*""", re.I)
    found = {(path.name, match) for path in files for match in address.findall(path.read_text())}
    assert {pair for pair in found if pair[1] != "http://www.w3.org/2000/svg"} == set()  # a name, never fetched


def test_sqlite_writers_go_in_the_order_that_they_asked(db, tmp_path):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL queues its own writers")

    def connect():
        return closing(queued.DatabaseWrapper(connection.settings_dict | {"NAME": tmp_path / "queue"}, "queued"))

    def write(number):
        with connect() as own:
            own.cursor().execute("INSERT INTO turns VALUES (%s)", [number])

    with connect() as first:
        cursor = first.cursor()
        cursor.execute("CREATE TABLE turns (number NOT NULL)")
        with pytest.raises(IntegrityError):
            cursor.execute("INSERT INTO turns VALUES (NULL)")
        for end in (first.rollback, first.commit):
            cursor.execute("BEGIN IMMEDIATE")
            writers = [threading.Thread(target=write, args=[number]) for number in range(6)]
            for waiting, writer in enumerate(writers, 2):
                writer.start()
                wait_for(lambda waiting=waiting: len(queued._queue) == waiting)
            end()
            for writer in writers:
                writer.join()
        assert [row[0] for row in cursor.execute("SELECT number FROM turns ORDER BY rowid")] == [*range(6)] * 2
        cursor.execute("BEGIN IMMEDIATE")
    assert not queued._queue
