"""The page never shows old state as current, and recovers by itself."""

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
