import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from receivers import wait_until

expect = pytest.importorskip("playwright.sync_api").expect


def shown_pixels(page):
    data = page.locator("#frame-image").get_attribute("src").partition(",")[2]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data))), float)


def choose(page, button, paths):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(paths)


def test_good_parts_are_taught_and_a_defect_gets_a_heat_map_within_the_region(serve, visit, examples):
    client, cookies = serve(empty=True, settings={"resolution": 224}), examples / "cookies"
    page = visit(client)
    page.get_by_label("Name of a new class").fill("good")
    page.get_by_role("button", name="Add class").click()
    choose(page, "Add images to good", sorted(cookies.glob("support/good/*")))
    page.get_by_role("button", name="Edit good").click()
    page.get_by_label("Good parts").check()
    page.get_by_role("button", name="Done").click()
    expect(page.get_by_role("article", name="good")).to_contain_text("good parts")

    width, height = Image.open(cookies / "query" / "broken1.jpg").size
    client.patch("/settings", json={"roi": {"box": [width // 4, 0, width // 2, height]}}).raise_for_status()
    expect(page.get_by_role("button", name="Whole frame")).to_be_visible()
    choose(page, "Try an image", cookies / "query" / "broken1.jpg")
    expect(page.locator("#verdict")).to_contain_text("unknown defectanomaly")
    with_heat = shown_pixels(page)
    page.get_by_label("Heat map").uncheck()
    wait_until(lambda: (shown_pixels(page) != with_heat).any())
    columns = (
        np.flatnonzero(np.abs(shown_pixels(page) - with_heat).max(axis=(0, 2)) > 60) / with_heat.shape[1]
    )
    assert 0.24 < columns.min() < columns.max() < 0.76


def test_the_rate_slider_does_what_it_shows(serve, visit, examples):
    client, cookies = serve(empty=True, settings={"normal": "good", "resolution": 224}), examples / "cookies"
    files = [("image", path.read_bytes()) for path in cookies.glob("support/good/*")]
    client.post("/classes/good/examples", files=files)
    bodies = [path.read_bytes() for path in sorted(cookies.glob("query/*"))]
    borderline = Image.open(io.BytesIO(bodies[-1]))
    ImageDraw.Draw(borderline).circle((borderline.width / 2, borderline.height / 2), 8, "blue")
    borderline.save(stream := io.BytesIO(), "PNG")
    bodies.append(stream.getvalue())
    client.post("/classes/broken/examples", content=bodies[0])
    for body in bodies:
        client.post("/predict?keep=true", content=body)

    page, counts = visit(client, "review"), []
    expect(page.locator("#rate-slider")).to_contain_text("1 of 1 held-out defect would be caught")
    for key, rate in ("End", 0.5), ("Home", 0.005):
        page.get_by_label("False rejects allowed").press(key)
        wait_until(lambda rate=rate: client.get("/settings").json()["false_rejects"] == rate)
        counts.append(sum(client.post("/predict", content=body).json()["anomaly"] > 1 for body in bodies))
        expect(page.locator("#rate-slider")).to_contain_text(f"{counts[-1]} of 7 recent events")
    assert counts[0] > counts[1]
