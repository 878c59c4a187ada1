import pytest


@pytest.fixture
def visit(browser):
    """Open a station's page. At the end, no script may have failed and no other host been asked."""
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=30_000)
    contexts, faults = [], []

    def open_page(client, view="", **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **options}))
        page, own = contexts[-1].new_page(), (str(client.base_url), "data:")
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(f"{client.base_url}/#{view}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
