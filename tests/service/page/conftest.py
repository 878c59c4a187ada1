import shutil

import pytest


@pytest.fixture(scope="module")
def shared_station(encoder, saved, queries, tmp_path_factory):
    from stations import Camera, running

    class UprightCamera(Camera):
        """Its frames have the shape of the shipped examples."""

        def show(self, image):
            return super().show(image, size=(240, 320))

    camera, path = UprightCamera().show(queries[0]), tmp_path_factory.mktemp("station") / "parts.fsl"
    with running(shutil.copy(saved, path), encoder, sources=[camera], unlabelled=queries) as client:
        client.camera = camera
        yield client


@pytest.fixture
def station(shared_station, queries):
    """A station with the shipped classes, a camera and unlabelled images. Its changes are undone after."""
    yield shared_station
    shared_station.camera.show(queries[0])
    while latest := shared_station.get("/status").json()["undo"]:
        shared_station.post(f"/changes/{latest['action']}/undo").raise_for_status()


@pytest.fixture
def visit(browser):
    """Open a station's page. At the end, no script may have failed and no other host been asked."""
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=60_000)
    contexts, faults = [], []

    def open_page(client, view="", **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **options}))
        page, own = contexts[-1].new_page(), (str(client.base_url), "data:", "blob:")
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(f"{client.base_url}/#{view}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
