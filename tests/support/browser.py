"""Real Chromium, kept on loopback."""

from contextlib import contextmanager

from tests.support.programs import find_chromium

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = find_chromium()
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


@contextmanager
def new_page(browser, color_scheme="light"):
    size = {"width": 1440, "height": 900}
    with browser.new_context(viewport=size, color_scheme=color_scheme, timezone_id="UTC") as context:
        yield context.new_page()
