import zipfile

from pages import button, choose_files, downloaded, expect, lose_answer, press, toast
from stations import counts_on_disk


def test_uploads_are_grouped_named_and_given_back(serve, visit, examples):
    client, paths = serve(empty=True), sorted(examples.glob("support/*/*"))
    page = visit(client, "label")
    choose_files(page, "Add images", paths)
    counts = page.locator("#pool-counts")
    expect(counts).to_have_text("20 images · 0 labelled · 0 classes")

    group, second = (page.get_by_role("form", name=f"Group {number}") for number in (1, 2))
    second.get_by_label("Class").fill("half typed")
    group.locator(".thumbnail").first.click()
    struck_out, named = (
        group.locator(".thumbnail").first.get_attribute("title"),
        group.locator("img").count() - 1,
    )
    group.get_by_label("Class").fill("first")
    button(group, "Name").dblclick(delay=200)
    expect(counts).to_have_text(f"20 images · {named} labelled · 1 class")
    expect(second.get_by_label("Class")).to_have_value("half typed")
    assert not any(one["name"].endswith(struck_out) for one in client.get("/classes/first/examples").json())

    renamed = client.patch("/classes/first", json={"label": "renamed"}).json()
    expect(group.locator(".names")).to_have_text("Namedrenamed")
    press(page, "Get the labels")
    names = zipfile.ZipFile(downloaded(page, "A zip with a folder for each class").path()).namelist()
    assert sorted(names) == [f"renamed/{path.name}" for path in paths]
    client.post(f"/changes/{renamed['change']}/undo")
    expect(group.locator(".names")).to_have_text("Namedfirst")
    press(page, "Undo")
    expect(counts).to_have_text("20 images · 0 labelled · 0 classes")
    expect(group.get_by_label("Class")).to_be_visible()


def test_a_question_is_not_answered_unseen_and_follows_the_station(station, visit):
    page = visit(station, "label")
    press(page, "2. Answer questions")
    caption = page.locator("#question figcaption")
    expect(button(page, "glass")).to_be_enabled()
    first = caption.text_content()
    # The key comes again in the very frame that shows the next question.
    page.evaluate(
        """() => new MutationObserver((_, observer) => {
            observer.disconnect();
            document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "2", bubbles: true}));
        }).observe(document.querySelector("#question figcaption"), {characterData: true, subtree: true})"""
    )
    page.keyboard.type("22")
    expect(caption).not_to_have_text(first)
    expect(button(page, "glass")).to_be_enabled()
    assert counts_on_disk(station)["glass"] == 6

    page.get_by_label("A new class").fill("half typed")
    station.patch("/classes/metal", json={"label": "tin"})
    expect(button(page, "tin")).to_be_enabled()
    expect(page.get_by_label("A new class")).to_have_value("half typed")
    for _ in range(2):
        press(page, "Undo")
        expect(button(page, "metal")).to_be_visible()
    expect(caption).to_have_text(first)


def test_dropped_requests_leave_a_question_working(station, visit):
    page = visit(station, "label")
    for pattern in "**/unlabelled/question", "**/thumbnail?side=640*":
        page.route(pattern, lambda route: route.abort(), times=1)
    press(page, "2. Answer questions")
    page.route("**/unlabelled/labels", lambda route: route.abort())
    page.get_by_label("A new class").fill("kept")
    press(page, "Add class")
    expect(toast(page)).to_contain_text("did not answer")
    page.unroute("**/unlabelled/labels")
    lose_answer(page, "**/unlabelled/labels")
    press(page, "Add class")
    expect(toast(page)).to_have_text("Added 1 image to kept")


def test_a_new_species_is_a_group_of_its_own(serve, visit, shared_data):
    *known, new = (sorted(folder.iterdir()) for folder in sorted((shared_data / "cub").iterdir())[::5])
    client = serve(empty=True, unlabelled=[path for paths in [*known, new] for path in paths[5:25]])
    for paths in known:
        files = [("image", path.read_bytes()) for path in paths[:5]]
        client.post(f"/classes/{paths[0].parent.name}/examples", files=files)
    marked = visit(client, "label").locator(".group", has_text="new kind")
    expect(marked).to_have_count(1)
    names = marked.locator(".thumbnail").evaluate_all("all => all.map(one => one.title)")
    assert set(names) <= {path.name for path in new}
