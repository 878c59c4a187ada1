import pytest
from receivers import wait_until
from stations import Camera, counts_on_disk

from edgefsl import Classifier

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = '<img src=x onerror="document.title=1">&amp;'


def drop(page, target, paths):
    files = [{"name": path.name, "bytes": list(path.read_bytes())} for path in paths]
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const {name, bytes} of files) transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        files,
    )
    target.dispatch_event("drop", {"dataTransfer": transfer})


def roi_of(client):
    return (client.get("/settings").json()["roi"] or {}).get("box")


def test_teaching_from_the_camera_by_keyboard_alone(serve, visit, encoder, queries, tmp_path):
    camera = Camera().show(queries[0])
    client = serve(empty=True, sources=[camera])
    page = visit(client)
    expect(page.locator("#frame")).to_be_visible()
    while page.evaluate("document.activeElement.name") != "label":
        page.keyboard.press("Tab")
    page.keyboard.type("box\n")
    page.keyboard.press("Enter")  # the focus has moved to its Capture button
    expect(page.locator(".strip img")).to_have_count(1)

    camera.show(queries[6])
    wait_until(
        lambda: (
            client.station.cameras.latest(0).frame.content().mean()
            == pytest.approx(camera.scene["pixels"].mean(), abs=1.5)
        )
    )
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type(f"{MARKUP}\n2")
    expect(page.locator("#verdict .tag")).to_have_text(MARKUP)
    camera.show(queries[0])
    expect(page.locator("#verdict .tag")).to_have_text("box")
    page.keyboard.press("1")
    expect(page.locator(".strip img")).to_have_count(3)
    page.keyboard.press("u")
    expect(page.locator(".strip img")).to_have_count(2)
    assert page.title() == "edgefsl"

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").press("Enter")
    download.value.save_as(copy := tmp_path / "copy.fsl")
    assert download.value.suggested_filename == "parts.fsl"
    assert Classifier.load(copy, encoder).predict(queries[6])[0].label == MARKUP


def test_the_region_is_dragged_moved_by_keys_and_cleared(serve, visit, queries):
    client = serve(empty=True, sources=[Camera().show(queries[0])])
    page = visit(client)
    expect(page.locator("#frame")).to_be_visible()
    frame = page.locator("#frame").bounding_box()
    page.mouse.move(frame["x"] + 0.75 * frame["width"], frame["y"] + 0.75 * frame["height"])
    page.mouse.down()
    page.mouse.move(frame["x"] + 0.25 * frame["width"], frame["y"] + 0.25 * frame["height"], steps=3)
    page.mouse.up()
    expect(page.locator("#roi-help")).to_be_hidden()
    assert roi_of(client) == [80, 60, 160, 120]

    page.get_by_role("button", name="Set region").press("Enter")
    for key in [*["ArrowRight"] * 5, *["Shift+ArrowUp"] * 5, "Enter"]:
        page.keyboard.press(key)
    wait_until(lambda: roi_of(client) == [112, 60, 160, 96])
    page.get_by_role("button", name="Whole frame").click()
    expect(page.locator("#roi")).to_be_hidden()
    page.get_by_role("button", name="Undo").click()
    wait_until(lambda: roi_of(client) == [112, 60, 160, 96])


def test_files_are_dropped_moved_removed_and_tried(client, visit, queries, tmp_path):
    (broken := tmp_path / "broken.jpg").write_bytes(b"no image")
    page = visit(client)
    drop(page, page.get_by_role("article", name="glass"), [queries[0], broken, queries[3]])
    expect(page.locator("#toast")).to_contain_text("1 of 3 left out. broken.jpg")
    assert counts_on_disk(client)["glass"] == 7

    page.get_by_role("button", name=queries[0].name).click()
    page.get_by_role("button", name="Move to cardboard").click()
    expect(page.get_by_role("article", name="cardboard").locator("img")).to_have_count(6)
    page.get_by_role("button", name="Edit paper").click()
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_role("article")).to_have_count(3)
    assert counts_on_disk(client) == {"cardboard": 6, "glass": 6, "metal": 5}

    drop(page, page.locator("#stage"), queries[:1])
    expect(page.locator("#verdict .tag")).to_have_text("cardboard")


def test_a_dead_camera_takes_its_label_off_the_stage(serve, visit, queries, monkeypatch):
    camera = Camera().show(queries[0])
    page = visit(serve(sources=[camera]))
    expect(page.locator("#verdict")).to_be_visible()
    camera.show(None)
    monkeypatch.setattr("edgefsl.video.feeds.DEAD_SECONDS", 0.2)
    expect(page.locator("#health")).to_have_text("Camera dead")
    expect(page.locator("#verdict")).to_be_hidden()


def test_on_a_phone_it_asks_for_the_token_and_every_view_fits(serve, visit, queries, jpeg):
    client = serve(token="secret", sources=[Camera().show(queries[0])], unlabelled=queries)
    client.headers["Authorization"] = "Bearer secret"
    client.post(f"/classes/{'W' * 100}/examples", content=jpeg)
    client.post("/predict?keep=true", content=jpeg)
    page = visit(client, viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True)
    for token in "wrong", "secret":
        page.get_by_label("Token", exact=True).fill(token)
        page.get_by_role("button", name="Sign in").tap()
        expect(page.get_by_role("alert")).to_have_count(int(token == "wrong"))

    for view, content in (
        ("Teach", ".strip img"),
        ("Start from nothing", ".group img"),
        ("Review", ".event img"),
    ):
        page.get_by_role("link", name=view).tap()
        image = page.locator(content).first
        image.scroll_into_view_if_needed()
        expect(image).not_to_have_js_property("naturalWidth", 0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
