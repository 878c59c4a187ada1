"""The page teaches what the user saw, and does what was meant."""

import json
import shutil

import numpy as np
import pytest
from pages import (
    button,
    card,
    choose_files,
    downloaded,
    drag,
    drop,
    examples_in,
    expect,
    hold_requests,
    press,
    toast,
)

MARKUP = '<img src=x onerror="document.title=1">&amp;'


def answer(page):
    return page.locator("#answer .tag")


def test_slow_captures_are_of_the_frames_that_were_on_screen(station, visit, saving, queries):
    page = visit(station)
    expect(answer(page)).to_have_text("cardboard")
    saving.clear()
    release, shown = hold_requests(page, "**/capture"), []
    for path, label in (queries[6], "metal"), (queries[0], "cardboard"):
        shown.append(station.camera.show(path).scene["pixels"])
        expect(answer(page)).to_have_text(label)
        page.keyboard.press("2")
        expect(card(page, "glass").locator(".pending img")).to_have_count(len(shown))
    station.camera.show(queries[6])
    expect(answer(page)).to_have_text("metal")
    release()
    saving.set()

    expect(examples_in(page, "glass")).to_have_count(7)
    expect(page.locator(".pending")).to_have_count(0)
    frames = [one for one in station.station.served.classifier.examples if one.name.startswith("frame")]
    for example, pixels in zip(sorted(frames, key=lambda one: int(one.name.split()[1])), shown, strict=True):
        assert np.abs(np.asarray(example.decoded().pixels).astype(int) - pixels).max() < 5


def test_capture_takes_the_photo_on_the_stage_and_a_double_click_takes_it_once(station, visit, queries):
    page = visit(station)
    drop(page, page.locator("#stage"), queries[6:7])
    expect(answer(page)).to_have_text("metal")
    button(page, "Capture into paper").dblclick()
    expect(toast(page)).to_have_text("Added 1 image to paper")
    assert queries[6].name in [one["name"] for one in station.get("/classes/paper/examples").json()]
    press(page, "Capture into glass")
    expect(toast(page)).to_have_text("Moved 1 image from paper to glass")
    press(page, "Capture into glass")
    expect(toast(page)).to_have_text("1 image was in glass already")


def test_edit_saves_only_on_save_and_asks_before_it_merges(station, visit):
    page = visit(station)
    press(page, "Edit glass")
    page.get_by_label("An ordinary class").press("ArrowDown")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_label("The empty scene")).to_be_checked()
    page.keyboard.press("Escape")
    expect(button(page, "Edit glass")).to_be_focused()

    press(page, "Edit glass")
    page.get_by_label("Name", exact=True).fill("METAL")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("Merge the two classes?")
    assert station.get("/status").json()["undo"] is None
    page.keyboard.press("Escape")
    expect(page.get_by_label("Name", exact=True)).to_have_value("METAL")
    press(page, "Save")
    press(page, "Merge glass into METAL")
    expect(toast(page)).to_have_text("Merged glass into metal")


def test_odd_and_empty_classes_keep_their_keys_through_renames_and_reloads(station, visit):
    page = visit(station)
    for name in "..", MARKUP:
        page.get_by_label("Name of a new class").fill(name)
        page.keyboard.press("Enter")
        expect(button(page, f"Capture into {name}")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("5")
    expect(examples_in(page, "..")).to_have_count(1)
    for old, new in ("..", "."), ("cardboard", "zinc"):
        press(page, f"Edit {old}")
        page.get_by_label("Name", exact=True).fill(new)
        page.keyboard.press("Enter")
        expect(toast(page)).to_have_text(f"Renamed {old} to {new}")
    page.reload()
    for label, key in ("zinc", "1"), ("glass", "2"), (".", "5"), (MARKUP, "6"):
        expect(button(page, f"Capture into {label}")).to_have_attribute("aria-keyshortcuts", key)
    press(page, "Edit .")
    press(page, "Remove, with 1 example")
    expect(card(page, ".")).to_have_count(0)
    assert page.evaluate("document.activeElement.tagName") == "BUTTON"
    assert page.title() == "edgefsl"


def test_the_letters_of_a_second_name_are_not_taken_for_keys(station, visit):
    page = visit(station)
    page.get_by_label("Name of a new class").focus()
    for name in "nut", "cup 1":
        page.keyboard.type(f"{name}\n", delay=50)
        expect(toast(page)).to_have_text(f"Added the class {name}")
    expect(page.get_by_role("article")).to_have_count(6)


def test_a_slow_photo_does_not_replace_a_later_one(station, visit, queries):
    page, held = visit(station), []
    page.route("**/preview*", lambda route: held.append(route), times=1)
    choose_files(page, "Try a photo", queries[0])
    choose_files(page, "Try a photo", queries[6])
    expect(answer(page)).to_have_text("metal")
    with page.expect_request_finished(lambda request: request == held[0].request):
        held[0].continue_()
    press(page, "Capture into paper")
    expect(toast(page)).to_have_text("Added 1 image to paper")
    assert queries[6].name in [one["name"] for one in station.get("/classes/paper/examples").json()]


def test_dropped_folders_make_classes_and_one_undo_takes_them_back(station, visit, queries, tmp_path):
    for label, paths in ("bolt", queries[:2]), ("nut", queries[2:5]):
        (folder := tmp_path / "parts" / label).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, folder)
    (folder / "notes.txt").write_text("no image")
    (folder / "broken.jpg").write_text("no image")
    page = visit(station)
    drop(page, page.locator("#stage"), [tmp_path / "parts"])
    expect(toast(page)).to_contain_text("Added 5 images to bolt, nut. 1 file left out: parts/nut/broken.jpg")
    page.keyboard.press("u")
    expect(page.get_by_role("article")).to_have_count(4)
    drop(page, card(page, "glass"), [tmp_path / "parts" / "bolt"])
    expect(examples_in(page, "glass")).to_have_count(7)


def test_an_example_is_reached_by_arrows_and_moved(station, visit):
    page = visit(station)
    button(page, "Edit glass").press("Tab")
    page.keyboard.press("ArrowRight")
    expect(examples_in(page, "glass").nth(1)).to_be_focused()
    page.keyboard.press("Enter")
    press(page, "Move to paper")
    expect(examples_in(page, "paper")).to_have_count(6)
    assert page.evaluate("document.activeElement.tagName") == "BUTTON"


def test_regions_are_drawn_named_and_taught_by_a_click(station, visit):
    page = visit(station)
    press(page, "Regions")
    expect(button(page, "Add a region")).to_be_focused()
    drag(page, (0.5, 0.5), (0, 0))
    page.get_by_label("Name of the region").fill("left")
    press(page, "Add a region")
    expect(page.get_by_role("group", name="region 2")).to_be_focused()
    for key in [*["ArrowRight"] * 5, *["Shift+ArrowUp"] * 5, "Enter"]:
        page.keyboard.press(key)
    expect(toast(page)).to_have_text("Changed the regions")
    assert station.get("/settings").json()["regions"] == {
        "left": [0, 0, 120, 160],
        "region 2": [84, 80, 120, 128],
    }

    button(page, "Teach left").click(position={"x": 30, "y": 30})
    expect(page.get_by_role("dialog")).to_contain_text("What is in left?")
    page.keyboard.press("3")
    expect(examples_in(page, "metal")).to_have_count(6)
    assert [one.region for one in station.station.fitted.support.examples if one.region] == [(0, 0, 120, 160)]


def test_a_photo_of_another_shape_gets_no_region_and_is_offered_the_way_out(station, visit, photo, tmp_path):
    photo.resize((200, 400)).save(tall := tmp_path / "tall.jpg")
    page = visit(station)
    expect(answer(page)).to_be_visible()
    choose_files(page, "Try a photo", tall)
    expect(button(page, "Back to the camera")).to_be_visible()
    press(page, "Regions")
    expect(toast(page)).to_contain_text("go back to the camera to draw regions")

    station.patch("/settings", json={"roi": {"box": [6, 38, 200, 100], "frame_size": [240, 320]}})
    expect(page.locator(".notice")).to_contain_text("This photo is 200×400, but the regions were drawn on")
    expect(button(page, "Remove the regions")).to_be_visible()
    choose_files(page, "Add images to glass", tall)
    press(page, "Remove the regions, and add the photos")
    expect(examples_in(page, "glass")).to_have_count(6)
    expect(answer(page)).to_be_visible()


def test_the_download_and_its_command_give_the_pages_answers(station, visit, run_cli, queries, tmp_path):
    page = visit(station)
    press(page, "Download")
    command = page.locator("code").text_content().replace("IMAGES", str(queries[0].parent))
    page.route("**/classifier", lambda route: route.abort(), times=1)
    press(page, "Save parts.fsl")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    download = downloaded(page, "Save parts.fsl")
    download.save_as(tmp_path / download.suggested_filename)
    records = json.loads(run_cli(*command.split()[1:], "--format", "json", cwd=tmp_path).stdout)
    served = [station.post("/predict", content=path.read_bytes()).json() for path in queries]
    assert [one["confidence"] for one in records] == pytest.approx(
        [one["confidence"] for one in served], abs=1e-3
    )
