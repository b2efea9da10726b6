"""Takes the manual's screenshots from the demo: `python -m docs.screenshots`."""

import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from tests.browser.chromium import FLAGS, LAPTOP, accept_link, find_chromium, wait_out_pause
from tests.product import Product

IMAGES = Path(__file__).parent / "images"


def take_all(page: Page, study: str) -> None:
    """Starts on the page that the demo's link leads to."""
    page.screenshot(path=IMAGES / "summary.png")
    page.goto(f"{study}/code/")
    wait_out_pause(page)
    page.screenshot(path=IMAGES / "desk.png")
    page.goto(f"{study}/adjudicate/")
    page.get_by_role("link", name="Start with the worst").click()
    wait_out_pause(page)
    page.screenshot(path=IMAGES / "room.png")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Product(folder).serve("demo", "--no-browser") as server,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS).new_page(viewport=LAPTOP)
        accept_link(page, server.link)
        take_all(page, f"{server.url}/studies/demo")


if __name__ == "__main__":
    main()
