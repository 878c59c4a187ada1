import pytest
from pages import expect

# The elements whose text is cut off, or that lie beyond the screen's edge.
CUT = """() => [...document.querySelectorAll(".tag, nav a, button, select, #state")]
    .filter((one) => one.scrollWidth > one.clientWidth + 1 && one.tagName !== "SELECT" && one.clientWidth
        || one.getBoundingClientRect().right > innerWidth)
    .map((one) => one.textContent)"""


@pytest.mark.parametrize("width", [320, 390])
def test_every_view_fits_and_the_state_and_undo_stay_in_sight(station, visit, jpeg, width):
    station.post(f"/classes/{'W' * 100}/examples", content=jpeg)
    station.post("/predict?keep=true", content=jpeg)
    page = visit(station, viewport={"width": width, "height": 700}, is_mobile=True, has_touch=True)
    views = {"Run": ".result img", "Teach": ".strip img", "Label": ".group img", "Review": ".result img"}
    for view, content in views.items():
        page.get_by_role("link", name=view).tap()
        image = page.get_by_role("main", name=view).locator(content).last
        image.scroll_into_view_if_needed()
        expect(image).not_to_have_js_property("naturalWidth", 0)
        assert page.evaluate("document.documentElement.scrollWidth") == width, view
        assert page.evaluate(CUT) == [], view
        for control in "#state", "#undo":
            expect(page.locator(control)).to_be_in_viewport(ratio=1)
