"""Undo takes back the change that was meant, however slow or lossy the network is."""

import pytest
from pages import button, card, examples_in, expect, hold_requests, press, toast
from stations import counts_on_disk


@pytest.mark.parametrize("delay", ["learning", "network"])
def test_undo_takes_back_a_capture_that_is_still_on_its_way(station, visit, saving, delay):
    station.patch("/classes/glass", json={"label": "jar"})
    page = visit(station)
    expect(button(page, "Capture into jar")).to_be_enabled()
    release = saving.set if delay == "learning" else hold_requests(page, "**/capture")
    if delay == "learning":
        saving.clear()
    page.keyboard.type("1uu")
    expect(page.locator("#undo")).to_contain_text("Undoing…")
    release()
    expect(toast(page)).to_have_text("Undone: Added 1 image to cardboard")
    expect(page.locator("#undo")).to_have_attribute("title", "Undo: Renamed glass to jar")
    assert counts_on_disk(station) == {"cardboard": 5, "jar": 5, "metal": 5, "paper": 5}


def test_a_failed_undo_is_tried_again_and_a_double_click_undoes_once(station, visit):
    for label in "paper", "metal", "glass":
        station.delete(f"/classes/{label}")
    page = visit(station)
    page.route("**/undo", lambda route: route.abort())
    press(page, "Undo")
    expect(toast(page)).to_contain_text("did not answer")
    page.unroute("**/undo")
    page.route("**/undo", lambda route: (route.fetch(), route.abort()))
    press(page, "Undo")
    expect(examples_in(page, "glass")).to_have_count(5)

    expect(toast(page)).to_have_text("Undone: Removed the class glass")
    page.unroute("**/undo")

    page.reload()
    expect(page.locator("#undo")).to_have_attribute("title", "Undo: Removed the class metal")
    page.locator("#undo").dblclick(delay=100)
    expect(card(page, "metal")).to_be_visible()
    expect(page.locator("#undo")).to_have_attribute("title", "Undo: Removed the class paper")
    assert set(counts_on_disk(station)) == {"cardboard", "glass", "metal"}


def test_a_sliders_steps_are_one_entry(station, visit):
    page = visit(station, "review")
    for percent in 1, 2, 3:
        page.get_by_label("Review below").press("ArrowRight")
        expect(toast(page)).to_have_text(f"Set review below a confidence of {percent}%")
    for key in "ArrowRight", "ArrowRight", "u":
        page.keyboard.press(key)
    expect(toast(page)).to_contain_text("Undone")
    expect(page.get_by_label("Review below")).to_have_value("0")
    expect(page.locator("#undo")).to_be_disabled()
