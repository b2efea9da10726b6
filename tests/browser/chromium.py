import os
import shutil

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LAPTOP = {"width": 1366, "height": 768}
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}
PASSWORD = "a long test password"


def find_chromium(*preferred):
    names = (*preferred, "chromium", "chromium-browser", "google-chrome")
    return os.environ.get("ADJUDICA_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


def accept_link(page, link):
    page.goto(link)
    page.get_by_label("Choose a password").fill(PASSWORD)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def wait_out_pause(page):
    """Until the desk or the room shows a response and takes an answer to it."""
    page.wait_for_selector("body:not(.paused) #reading")
