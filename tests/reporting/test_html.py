import io
import shutil

from edgefsl.reporting.html import write_report

MARKUP = '<img src=x onerror="document.title=1">&amp;'


def test_the_page_is_whole_sorted_and_keeps_names_as_text(
    browser, run_cli, support_copy, bundle_path, examples, tmp_path
):
    (support_copy / "glass").rename(support_copy / MARKUP)
    query = shutil.copytree(examples / "query", tmp_path / "query")
    (query / "metal203.jpg").rename(query / f"{MARKUP}\udce9.jpg")
    (query / "empty.png").touch()
    arguments = ("--support", support_copy, "--query", query, "--model", bundle_path)
    run_cli("classify", *arguments, "--report", tmp_path / "page.html", status=1)

    page, requests = browser.new_page(viewport={"width": 1200, "height": 3000}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "page.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.title() == "edgefsl report"
    assert MARKUP in page.locator("h3").all_text_contents()
    assert f"{MARKUP}\\xe9.jpg" in page.text_content("body")
    assert "the file is empty" in page.text_content("figure.error")
    assert page.locator("#examples .example").count() == 20
    page.wait_for_function("[...document.images].filter(image => image.naturalWidth).length === 12")
    nearest = page.locator(".pair .example").evaluate_all(
        "all => all.map(it => getComputedStyle(it).background)"
    )
    assert sum("data:image/jpeg" in style for style in nearest) == 12
    for section in page.locator("section").all():
        percents = [float(text[:-1]) for text in section.locator("figure.ok b").all_text_contents()]
        assert percents == sorted(percents)


def test_past_the_limit_the_least_certain_are_kept(classifier, queries, monkeypatch):
    monkeypatch.setattr("edgefsl.reporting.html.MAX_SHOWN", 3)
    predictions = sorted(classifier.predict(queries), key=lambda prediction: prediction.confidence)
    write_report(stream := io.StringIO(), classifier.support, predictions[::-1])
    page = stream.getvalue()
    assert [prediction.path in page for prediction in predictions] == [True] * 3 + [False] * 9
    assert "Only the 3 least certain" in page
