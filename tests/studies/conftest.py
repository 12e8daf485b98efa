import shutil

import pytest
from support.needs import lack

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"),
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        lack("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def open_page(browser):
    """Opens a file with the network off. Any error, dialog or request for more fails the test."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(120_000)

    def open_page(path, width=1366):
        page, own = context.new_page(), (path.as_uri(), "data:", "blob:")
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type != "error" or faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    context.close()
    assert not faults
