from pages import button, downloaded, expect, press, toast
from stations import counts_on_disk


def keep(client, paths):
    return [client.post("/predict?keep=true", content=path.read_bytes()).json() for path in paths]


def test_the_log_is_paged_filtered_and_taught_from(client, visit, queries):
    client.patch("/settings", json={"min_confidence": 0.7})
    answers = keep(client, [*queries, *queries, *queries[:3]])
    page = visit(client, "review")
    cards = page.locator("#results .result")
    expect(cards).to_have_count(24)
    button(page, "Next").first.click()
    expect(cards).to_have_count(3)

    page.get_by_label("Verdict").select_option(label="For review")
    doubted = sum(answer["status"] == "review" for answer in answers)
    expect(cards.filter(has=page.locator(".badge", has_text="review"))).to_have_count(doubted)
    assert len(downloaded(page, "Save as CSV").path().read_text().splitlines()) == doubted + 1
    page.get_by_label("Verdict").select_option(label="Any verdict")
    page.get_by_label("Class", exact=True).select_option(label="metal")
    expect(cards).to_have_count(metal := sum(answer["label"] == "metal" for answer in answers))

    keep(client, queries[6:7])
    expect(button(page, "Show new results")).to_be_enabled()
    expect(cards).to_have_count(metal)
    cards.first.locator("button.thumbnail").click()
    page.get_by_role("dialog").get_by_label("A new class").fill("tin")
    press(page, "Teach")
    expect(page.get_by_role("row", name="tin").get_by_role("cell")).to_have_text(["1", "1", "\N{EN DASH}"])
    expect(page.get_by_role("row", name="All").get_by_role("cell")).to_have_text(["21", "28", ""])
    assert counts_on_disk(client)["tin"] == 1


def test_one_region_of_a_result_is_taught_unless_all_are_asked_for(client, visit, queries):
    client.patch("/settings", json={"grid": [2, 1]})
    [answer] = keep(client, queries[:1])
    page = visit(client, "review")
    press(page, "Choose what to teach…")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Teach r1c1 as")
    press(dialog, "Teach r1c2")
    expect(dialog).to_contain_text("Teach r1c2 as")
    press(dialog, "glass")
    expect(toast(page)).to_have_text("Added 1 image to glass")

    press(page, "Choose what to teach…")
    dialog.get_by_label("Teach every region alike").check()
    expect(dialog).to_contain_text("Teach every region as")
    press(dialog, "paper")
    expect(toast(page)).to_have_text("Added 1 image to paper")
    taught = [one for one in client.station.fitted.support.examples if one.name.startswith("event")]
    assert {one.label: one.region for one in taught} == {
        "glass": tuple(answer["objects"][1]["region"]),
        "paper": None,
    }


def test_the_confidence_slider_is_near_and_does_what_it_shows(client, visit, queries):
    keep(client, queries)
    page = visit(client, "review")
    effect = page.locator("#confidence-panel .effect").last
    expect(effect).to_have_text("0 of 12 recent parts would go to review now")
    for _ in range(8):
        page.keyboard.press("Tab")
    expect(page.get_by_label("Review below")).to_be_focused()
    page.get_by_label("Review below").fill("70")
    expect(toast(page)).to_contain_text("70%")
    answers = [client.post("/predict", content=path.read_bytes()).json() for path in queries]
    reviewed = sum(answer["status"] == "review" for answer in answers)
    assert 0 < reviewed < 12
    expect(effect).to_have_text(f"{reviewed} of 12 recent parts would go to review now")
