import pytest
from receivers import wait_until
from stations import counts_on_disk

expect = pytest.importorskip("playwright.sync_api").expect


def keep(client, paths):
    return [client.post("/predict?keep=true", content=path.read_bytes()).json() for path in paths]


def test_events_are_relabelled_in_one_click_and_new_ones_move_no_card(client, visit, queries):
    confidences = sorted(answer["confidence"] for answer in keep(client, queries[:6]))
    page = visit(client, "review")
    cards = page.locator(".event")
    expect(cards.locator(".badge")).to_have_text([f"{confidence:.0%}" for confidence in confidences])
    expect(cards.first.locator("img")).to_have_count(2)

    keep(client, queries[6:8])
    expect(page.locator("#new-events")).to_have_text("Show 2 new events")
    cards.first.get_by_role("button", name="metal").click()
    expect(cards.first.locator("h3")).to_contain_text("metaltaught")
    expect(page.get_by_role("row", name="metal").get_by_role("cell").nth(1)).to_have_text("6")
    assert counts_on_disk(client)["metal"] == 6
    expect(cards).to_have_count(6)
    page.locator("#new-events").click()
    expect(cards).to_have_count(7)


def test_the_confidence_slider_does_what_it_shows(client, visit, queries):
    keep(client, queries)
    page = visit(client, "review")
    effect = page.locator("#confidence-panel .effect p").last
    expect(effect).to_have_text("0 of 12 recent events would go to review")
    page.get_by_label("Review below").fill("70")
    wait_until(lambda: client.get("/settings").json()["min_confidence"] == 0.7)
    answers = [client.post("/predict", content=path.read_bytes()).json() for path in queries]
    reviewed = sum(answer["status"] == "review" for answer in answers)
    assert 0 < reviewed < 12
    expect(effect).to_have_text(f"{reviewed} of 12 recent events would go to review")
