"""The page never shows old state as current, and recovers by itself."""

import re
import shutil

from pages import expect, hold_requests, press
from stations import Camera, running


def test_a_station_that_hangs_is_offline_and_shows_no_answer(station, visit):
    page = visit(station)
    expect(page.locator("#answer")).to_be_visible()
    release = hold_requests(page, "**/*")
    expect(page.locator("#state")).to_have_text("Offline")
    expect(page.locator("#answer")).to_be_hidden()
    page.get_by_role("link", name="Run").click()
    expect(page.locator("#verdict strong")).to_have_text("Offline")
    release()
    expect(page.locator("#state")).to_have_text("Ready")


def test_answers_that_were_held_up_on_their_way_back_are_not_current(station, visit):
    page, held = visit(station, "run"), []
    expect(page.locator("#frame")).to_be_visible()
    page.route(re.compile("/status|/view"), lambda route: held.append((route, route.fetch())))
    expect(page.locator("#state")).to_have_text("Offline")
    expect(page.locator("#verdict")).to_contain_text(re.compile("[5-9] s ago"))
    with page.expect_request("**/status"):  # the next one, so the page has drawn the late answer
        for route, response in held[:]:
            route.fulfill(response=response)
    assert page.locator("#state").text_content() == "Offline"
    page.unroute_all(behavior="ignoreErrors")


def test_the_latest_parts_go_when_they_cannot_be_renewed(client, visit, jpeg):
    page = visit(client, "run")
    expect(parts := page.locator(".rejects")).to_contain_text("None so far")
    page.route("**/results?*", lambda route: route.abort())
    client.post("/predict?keep=true", content=jpeg)
    expect(parts).to_contain_text("did not answer")
    expect(parts).not_to_contain_text("None so far")
    page.unroute("**/results?*")
    expect(parts.locator(".result")).to_have_count(1)


def test_teach_says_in_its_own_words_why_the_station_is_not_ready(station, visit):
    page = visit(station)
    station.patch("/settings", json={"expect": 2})
    expect(warnings := page.locator("#warnings")).to_have_text("There is nothing to count.")
    expect(page.get_by_label("The scene")).to_contain_text("clear the number")
    station.patch("/settings", json={"expect": None})
    for label in "paper", "metal", "glass":
        station.delete(f"/classes/{label}")
    expect(warnings).to_have_text(re.compile(r"is the only class: add a second class\.$"))


def test_a_damaged_file_or_a_dead_camera_is_shown_with_its_reason(serve, visit, queries, monkeypatch):
    camera = Camera().show(queries[0])
    client = serve(sources=[camera])
    page = visit(client)
    expect(page.locator("#answer")).to_be_visible()
    camera.show(None)
    monkeypatch.setattr("edgefsl.video.feeds.DEAD_SECONDS", 0.2)
    expect(page.locator("#state")).to_have_text("Not ready")
    expect(page.locator("#answer")).to_be_hidden()
    client.path.write_bytes(b"damaged")
    expect(page.locator("#reasons")).to_contain_text("does not load")
    press(page, "Download")
    press(page, "Save parts.fsl")
    expect(page.get_by_role("alert")).to_contain_text("parts.fsl is damaged")


def test_it_recovers_from_a_restart_with_a_camera_and_a_token(encoder, saved, visit, queries, tmp_path):
    path = shutil.copy(saved, tmp_path / "parts.fsl")
    with running(path, encoder) as first:
        first.delete("/classes/glass")
        page = visit(first)
        expect(page.locator("#undo")).to_be_enabled()
        page.get_by_label("Name of a new class").fill("half typed")
    with running(path, encoder, "secret", sources=[Camera().show(queries[0])], port=first.base_url.port):
        token = page.get_by_label("Token", exact=True)
        token.fill("wrong")
        for key in "Escape", "Escape", "Enter":
            token.press(key)
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        token.fill("secret")
        token.press("Enter")
        expect(page.locator("#answer")).to_contain_text("cardboard")
        expect(page.locator("#undo")).to_be_disabled()
        expect(page.get_by_label("Name of a new class")).to_have_value("half typed")
