"""The coding page in Chromium: its weight, its requests, and the time from a key to the next response."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import CDPSession, Page, sync_playwright
from playwright.sync_api import TimeoutError as PageTimeout

from benchmarks.peers.measurements import find_percentile
from benchmarks.peers.processes import Figure
from benchmarks.peers.study import MARK
from benchmarks.peers.tool import Tool
from tests.browser.chromium import FLAGS, LAPTOP, find_chromium

PRESSES, SECONDS, WAIT_CAP_MS, READING_MS = 11, 12, 20_000, 400

# Timed by the page's own clock, up to the first frame that shows another response. Session storage survives a reload.
_WATCH = """([selector, mark]) => {
  const now = (time = performance.now()) => performance.timeOrigin + time;
  addEventListener("keydown", (event) => (sessionStorage.pressedAt = now(event.timeStamp)), true);
  const look = () => {
    const element = document.querySelector(selector);
    const shown = element?.checkVisibility() && element.textContent.match(mark)?.[1];
    if (shown && shown !== sessionStorage.shown) Object.assign(sessionStorage, { shown, shownAt: now() });
    requestAnimationFrame(look);
  };
  if (window === top) requestAnimationFrame(look);
}"""


class Traffic:
    """The bytes of each request that reached the server. What the cache answered is left out."""

    def __init__(self, session: CDPSession) -> None:
        self.sizes: dict[str, float] = {}
        self.cached: set[str] = set()
        session.on("Network.requestServedFromCache", lambda event: self.cached.add(event["requestId"]))
        session.on("Network.responseReceived", self._start)
        session.on("Network.loadingFinished", self._finish)

    def _start(self, event: Any) -> None:
        reply = event["response"]
        if reply["url"].startswith("http") and not reply.get("fromDiskCache") and event["requestId"] not in self.cached:
            self.sizes[event["requestId"]] = reply["encodedDataLength"]

    def _finish(self, event: Any) -> None:
        if event["requestId"] in self.sizes:
            self.sizes[event["requestId"]] = event["encodedDataLength"]


@contextmanager
def open_page(port: int) -> Iterator[tuple[Page, Traffic]]:
    """A page that reaches only this port. Playwright's own routing would slow each request and turn the cache off."""
    only = f"--host-resolver-rules=MAP 127.0.0.1:{port} 127.0.0.1:{port}, MAP * ~NOTFOUND"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=find_chromium(), args=[*FLAGS, only, "--no-proxy-server"]
        ) as browser,
    ):
        page = browser.new_context(viewport=LAPTOP, service_workers="block").new_page()
        page.set_default_timeout(WAIT_CAP_MS)
        session = page.context.new_cdp_session(page)
        session.send("Network.enable")
        # Label Studio's server would fetch these tips from the internet.
        session.send("Network.setBlockedURLs", {"urls": ["*heidi-tips*"]})
        yield page, Traffic(session)


def measure_page(tool: Tool, cookies: dict[str, str]) -> dict[str, Figure]:
    address = f"http://127.0.0.1:{tool.server.port}"
    with open_page(tool.server.port) as (page, traffic):
        page.context.add_cookies([{"name": name, "value": value, "url": address} for name, value in cookies.items()])
        page.add_init_script(f"({_WATCH})({json.dumps([tool.response_selector, MARK])})")
        page.goto(address + tool.coding_page)
        page.wait_for_function("() => sessionStorage.shown", polling=100)
        page.wait_for_timeout(1000)
        weight = Figure(sum(traffic.sizes.values()) / 1000)
        times, requests, end = list[Figure](), list[Figure](), time.perf_counter() + SECONDS
        while len(times) < PRESSES and time.perf_counter() < end:
            traffic.sizes.clear()
            times.append(_time_press(page, tool.keys))
            page.wait_for_timeout(READING_MS)
            requests.append(Figure(len(traffic.sizes)))
    return {"weight": weight, "press": find_percentile(times, 0.5), "requests": find_percentile(requests, 0.5)}


def _time_press(page: Page, keys: tuple[str, ...]) -> Figure:
    # Adjudica takes no answer for half a second after a response appears. A person is reading then.
    page.wait_for_function("() => !document.querySelector('body.paused')", polling=50)
    before = page.evaluate("sessionStorage.shown")
    for key in keys[:-1]:
        page.keyboard.press(key)
        page.wait_for_timeout(150)
    page.keyboard.press(keys[-1])
    try:
        page.wait_for_function("(before) => sessionStorage.shown !== before", arg=before, polling=100)
    except PageTimeout as error:  # more likely a key that did nothing than a slow page, so it is no figure
        raise RuntimeError(f"No other response came after {' '.join(keys)}") from error
    return Figure(page.evaluate("sessionStorage.shownAt - sessionStorage.pressedAt"))
