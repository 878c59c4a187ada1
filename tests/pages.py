"""What a user does on the page, and what a network does to its requests."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def card(page, label):
    return page.get_by_role("article", name=label, exact=True)


def examples_in(page, label):
    return card(page, label).locator("button.thumbnail")


def toast(page):
    return page.locator("#toast")


def press(scope, name):
    """Press a button by keyboard, which the page never takes for half of a double click."""
    expect(target := button(scope, name)).to_be_enabled()
    target.press("Enter")


def choose_files(page, name, paths):
    with page.expect_file_chooser() as chooser:
        press(page, name)
    chooser.value.set_files(paths)


def drop(page, target, paths):
    """Drop files or folders as the operating system does."""
    expect(target).to_be_visible()
    target.scroll_into_view_if_needed()
    box, session = target.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in "dragEnter", "dragOver", "drop":
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + min(box["height"] / 2, 40)}
        session.send("Input.dispatchDragEvent", {"type": kind, "data": data, **point})


def drag(page, start, end):
    """Drag across the image, between two points that are fractions of it."""
    frame = page.locator("#frame").bounding_box()
    first, last = (
        (frame["x"] + x * frame["width"], frame["y"] + y * frame["height"]) for x, y in (start, end)
    )
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=3)
    page.mouse.up()


def hold_requests(page, pattern):
    """Leave matching requests unanswered, until the function that this returns is called."""
    held = []
    page.route(pattern, lambda route: route.continue_() if held is None else held.append(route))

    def release():
        nonlocal held
        waiting, held = held, None
        for route in waiting:
            route.continue_()

    return release


def lose_answer(page, pattern):
    """Let the next matching request reach the station, and drop its answer."""
    page.route(pattern, lambda route: (route.fetch(), route.abort()), times=1)


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value
