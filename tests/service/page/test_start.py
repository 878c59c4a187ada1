import pytest
from stations import counts_on_disk

expect = pytest.importorskip("playwright.sync_api").expect


def test_uploads_are_grouped_named_and_asked_about_with_undo(serve, visit, examples):
    client = serve(empty=True)
    page = visit(client, "start")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Add images").click()
    chooser.value.set_files(sorted(examples.glob("support/*/*")))
    counts = page.locator("#pool-counts")
    expect(counts).to_have_text("20 images · 0 labelled · 0 classes")

    group = page.get_by_role("form", name="Group 1")
    group.locator(".thumbnail").first.click()
    struck_out = group.locator(".thumbnail").first.get_attribute("title")
    named = group.locator(".thumbnail").count() - 1
    group.get_by_label("Class").fill("first")
    group.get_by_label("Class").press("Enter")
    expect(counts).to_have_text(f"20 images · {named} labelled · 1 class")
    assert not any(one["name"].endswith(struck_out) for one in client.get("/classes/first/examples").json())

    page.get_by_role("button", name="Answer questions").click()
    caption = page.locator("#question figcaption")
    page.get_by_placeholder("Something else").fill("second")
    first = caption.text_content()
    page.get_by_placeholder("Something else").press("Enter")
    expect(caption).not_to_have_text(first)
    second = caption.text_content()
    page.keyboard.press("2")
    expect(caption).not_to_have_text(second)
    assert counts_on_disk(client) == {"first": named, "second": 2}

    page.keyboard.press("u")
    expect(caption).to_have_text(second)
    assert counts_on_disk(client) == {"first": named, "second": 1}
    page.keyboard.press("s")
    expect(caption).not_to_have_text(second)
    page.get_by_role("button", name="first").click()
    expect(counts).to_have_text(f"20 images · {named + 2} labelled · 2 classes")


def test_a_new_species_is_a_group_of_its_own(serve, visit, shared_data):
    *known, new = (sorted(folder.iterdir()) for folder in sorted((shared_data / "cub").iterdir())[::5])
    client = serve(empty=True, unlabelled=[path for paths in [*known, new] for path in paths[5:25]])
    for paths in known:
        files = [("image", path.read_bytes()) for path in paths[:5]]
        client.post(f"/classes/{paths[0].parent.name}/examples", files=files)
    marked = visit(client, "start").locator(".group", has_text="new kind")
    expect(marked).to_have_count(1)
    names = marked.locator(".thumbnail").evaluate_all("all => all.map(one => one.title)")
    assert set(names) <= {path.name for path in new}
