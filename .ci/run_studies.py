"""Runs the demo, and a study of each kind, with the `adjudica` that is installed beside this Python."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.cookiejar import CookieJar
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, build_opener

ADJUDICA = str(Path(sys.executable).with_name("adjudica"))
KINDS: dict[str, tuple[str, Any, Any]] = {
    "label": ("accuracy", "refuses", "complies"),
    "pass": ("pass_rate", "pass", "fail"),
    "rating": ("mean", 5, 2),
    "rubric": ("rubric_score", {"criterion_1": "met"}, {"criterion_1": "not met"}),
    "pair": ("win_rate", "A", "B"),
}
"""The statistic that ranks the systems, a good label and a bad one."""


def run(*arguments: str) -> str:
    return subprocess.run([ADJUDICA, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def list_rows(kind: str) -> list[dict[str, Any]]:
    """`sound` is good on 4 items of 5 and `showy` on 1, but the judge prefers `showy`. Half are coded."""
    _, good, bad = KINDS[kind]
    extra = {"label": {"gold": good}, "rubric": {"rubric": [{"criterion": "Answers it.", "points": 1}]}}.get(kind, {})
    rows = []
    for number in range(100):
        item, usual = {"item": f"q{number}", "prompt": f"Question {number}?", **extra}, number % 5 > 0
        if kind == "pair":
            sides = {"system_a": "sound", "response_a": "So.", "system_b": "showy", "response_b": "Surely so!"}
            judged = [(sides, usual, number % 5 == 1)]
        else:
            judged = [
                ({"system": "sound", "response": "So."}, usual, usual),
                ({"system": "showy", "response": "Surely so!"}, not usual, True),
            ]
        for response, truth, verdict in judged:
            human = (good if truth else bad) if number % 2 else None
            rows.append(item | response | {"judge": good if verdict else bad, "human": human})
    return rows


def run_study(kind: str) -> None:
    Path(file := f"{kind}.jsonl").write_text("\n".join(map(json.dumps, list_rows(kind))))
    raters = "--mapper", "judge=judge", "--coder", "human=human", "--random-sample"
    run("create", kind, "--from", file, "--kind", kind, *raters, "--yes")
    rows = json.loads(run("score", kind, "--labels", "judge", "--corrected", "--json"))["rows"]
    for suffix, winner in (("_mapper", "showy"), ("", "sound")):
        scores = {row["system"]: row["value"] for row in rows if row["statistic"] == KINDS[kind][0] + suffix}
        assert max(scores, key=scores.__getitem__) == winner, (kind, suffix, scores)
    run("report", kind, "--output", report := f"{kind}.html")
    assert all(word in Path(report).read_text(encoding="utf-8") for word in ("Methods", "orrected", "showy")), kind


def visit(link: str) -> None:
    browser = build_opener(HTTPCookieProcessor(CookieJar()))
    token = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.open(link).read().decode())[0]
    assert b"cedar" in browser.open(link, urlencode({"csrfmiddlewaretoken": token}).encode()).read()
    for path, words in (("/static/adjudica.css", b":root"), ("/healthz", b"ok")):
        assert words in browser.open(urljoin(link, path)).read(), path


def main() -> None:
    with subprocess.Popen([ADJUDICA, "demo", "--port", "0", "--no-browser"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            visit(next(line.strip() for line in demo.stdout or () if "/join/" in line))
        finally:
            demo.terminate()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_study, KINDS))


if __name__ == "__main__":
    main()
