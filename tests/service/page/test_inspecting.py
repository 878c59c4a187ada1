"""The first minutes of inspecting and of finding, and the operator's view."""

import re

from pages import button, card, choose_files, examples_in, expect, press, toast
from parts import RESOLUTION, plate, stained, write_folder
from PIL import Image, ImageDraw
from stations import FRAME_SIZE, Camera, encoded

from edgefsl import Classifier


def test_an_empty_station_is_led_through_inspection(serve, visit, examples, queries):
    client, cookies = serve(empty=True, settings={"resolution": 224}), examples / "cookies"
    good = sorted(cookies.glob("support/good/*"))
    page = visit(client)
    page.get_by_role("button", name="Inspect parts").click()
    choose_files(page, "Add images to good", good[:3])
    expect(page.locator("#guide")).to_contain_text("3 of 10")
    expect(page.locator("#warnings .notice").first).to_have_text(re.compile(r"^Nothing .* add 2 more\.$"))
    expect(page.locator("#state")).to_have_text("Not ready")

    choose_files(page, "Add images to good", [*good[3:], queries[0]])
    expect(page.locator("#state")).to_have_text("Ready")
    expect(page.locator(".left-out")).to_have_attribute("title", queries[0].name)
    expect(page.get_by_label("Steps")).to_be_hidden()
    choose_files(page, "Try a photo", cookies / "query" / "broken1.jpg")
    expect(page.locator("#answer")).to_contain_text("unknown defectfail")
    expect(page.locator(".scale")).to_contain_text("1 is the limit")
    expect(page.locator(".box.defect").first).to_be_visible()
    with_heat = page.locator("#frame img").get_attribute("src")
    page.get_by_label("Heat map").uncheck()
    expect(page.locator("#frame img")).not_to_have_attribute("src", with_heat)


def test_a_second_class_asks_whether_inspection_goes_on(serve, visit):
    camera = Camera().show(stained(9), size=None)
    client = serve(empty=True, settings={"reject": True, "resolution": RESOLUTION}, sources=[camera])
    client.post("/classes/good/examples", files=[("image", encoded(plate(seed))) for seed in range(6)])
    client.post("/classes", json={"label": "stain"})
    page = visit(client)
    press(page, "Capture into stain")
    page.get_by_role("button", name="A defect").click()
    expect(examples_in(page, "stain")).to_have_count(1)
    expect(card(page, "good")).to_contain_text("good parts")


def test_objects_are_found_against_the_empty_scene_and_taught_by_a_click(serve, visit):
    scene = plate(0, FRAME_SIZE)
    camera = Camera().show(scene)
    client = serve(empty=True, sources=[camera])
    page = visit(client)
    page.get_by_role("button", name="Find objects").click()
    press(page, "Capture into empty")
    expect(examples_in(page, "empty")).to_have_count(1)
    ImageDraw.Draw(scene).ellipse((30, 40, 100, 110), "#c02020")
    ImageDraw.Draw(scene).rectangle((200, 120, 270, 190), "#1030b0")
    camera.show(scene)
    objects = page.locator("button.object")
    expect(objects).to_have_count(2)
    for index, label in enumerate(["one", "two"]):
        objects.nth(index).click()
        page.get_by_role("dialog").get_by_label("A new class").fill(label)
        page.keyboard.press("Enter")
        expect(examples_in(page, label)).to_have_count(1)
    expect(objects).to_have_text(["one", "two"])
    press(page, "Capture into one")
    expect(toast(page)).to_have_text("There are 2 objects in view: click the one to teach.")
    page.get_by_label("Objects that must be there").fill("3")
    press(page, "Set")
    expect(page.locator("#answer")).to_contain_text("fail")


def test_the_operator_sees_the_verdict_the_yield_and_the_rejects_and_switches_recipes(
    serve, visit, encoder, tmp_path
):
    folder = write_folder(tmp_path / "parts", good=map(plate, range(8)))
    for name in "1-plates", "2-others":
        Classifier.from_folder(folder, encoder, normal="good", resolution=RESOLUTION).save(
            tmp_path / f"recipes/{name}.fsl"
        )
    camera = Camera().show(plate(0), noise=1, size=None)
    client = serve(recipes=tmp_path / "recipes", sources=[camera])
    page = visit(client, "run")
    verdict = page.locator("#verdict strong")
    expect(verdict).to_have_text("Not ready")
    press(page, "Switch")
    press(page, "Switch to 1-plates")
    expect(page.locator("#state")).to_have_text("Ready")

    for _ in range(3):
        client.post("/trigger")
    expect(verdict).to_have_text("pass")
    camera.show(stained(9), size=None)
    expect(page.locator(".box.defect").first).to_be_visible()
    client.post("/trigger")
    expect(verdict).to_have_text("fail")
    expect(page.locator("#shift .figure")).to_have_text("75%yield of 4 triggers")
    expect(page.locator(".chart .fail")).to_have_count(1)
    expect(page.locator(".rejects .result").first).to_contain_text("unknown defect")
    camera.show(Image.new("RGB", plate(0).size))
    expect(verdict).to_have_text("Not ready")
    camera.show(plate(0), size=None)

    page.get_by_label("Recipe to switch to").press("ArrowDown")
    assert client.get("/recipes").json()["current"] == "1-plates"
    press(page, "Switch")
    press(page, "Switch to 2-others")
    expect(page.locator("#recipe")).to_have_text("2-others")
    expect(page.locator("#shift")).not_to_contain_text(re.compile("trigger"))
    expect(button(page, "Switch")).to_be_disabled()
