import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from receivers import wait_until
from stations import encoded


def test_a_body_or_a_form_gets_the_record_of_classify(client, classifier, queries, jpeg):
    expected = classifier.predict(queries[0])[0].to_dict()
    as_curl_sends_it = {"Content-Type": "application/x-www-form-urlencoded"}
    body = client.post("/predict", content=jpeg, headers=as_curl_sends_it).json()
    form = client.post("/predict", files={"anything": ("é.jpg", jpeg)}).json()
    assert body == {**expected, "path": "upload"}
    assert form == {**expected, "path": "é.jpg"}


def test_images_that_arrive_together_get_the_answers_that_they_get_alone(client, queries):
    high_bit_depth = Image.fromarray(np.asarray(Image.open(queries[0]).convert("L")).astype(np.uint16) * 16)
    bodies = [path.read_bytes() for path in queries] + [
        encoded(high_bit_depth),
        encoded(Image.new("L", (9, 9))),
    ]
    alone = [client.post("/predict", content=body).json() for body in bodies]

    sizes, release = [], threading.Event()
    client.station.on_batch = lambda predictions: (sizes.append(len(predictions)), release.wait())
    with ThreadPoolExecutor(len(bodies)) as pool:
        answers = pool.map(lambda body: client.post("/predict", content=body).json(), bodies)
        wait_until(lambda: sum(sizes) + client.station.waiting == len(bodies))
        assert client.post("/predict", content=b"not an image").status_code == 400
        release.set()
        for one, expected in zip(answers, alone, strict=True):
            assert one["label"] == expected["label"]
            assert one["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-4)
    assert len(sizes) <= 2


def test_what_is_not_one_image_is_refused_by_its_cause(client, jpeg, queries):
    for request, cause in [
        ({}, "there is no image"),
        ({"content": jpeg[:2000]}, "truncated"),
        ({"files": [("image", jpeg), ("image", jpeg)]}, "2 files"),
        ({"content": b"--", "headers": {"Content-Type": "multipart/form-data"}}, "boundary"),
        # A path is only ever bytes that are no image.
        ({"content": str(queries[0])}, "none of the formats"),
        ({"json": {"path": str(queries[0])}}, "none of the formats"),
        ({"files": {"image": (str(queries[0]), b"")}}, "none of the formats"),
        ({"files": {"image": (None, str(queries[0]))}}, "there is no image"),
    ]:
        response = client.post("/predict", **request)
        assert (response.status_code, cause in response.json()["detail"]) == (400, True), response.text


def test_with_too_few_classes_it_says_so_and_still_previews(serve, jpeg):
    client = serve(empty=True)
    response = client.post("/predict", content=jpeg)
    assert (response.status_code, response.json()) == (
        409,
        {"detail": "the classifier has no examples: add some first"},
    )
    view = client.post("/preview", content=jpeg).json()
    assert view["prediction"] is None
    assert view["image"].startswith("data:image/jpeg")
    assert client.get("/health").status_code == 200
    assert not client.path.exists()


def test_metrics_count_requests_by_route(client, jpeg):
    from prometheus_client.parser import text_string_to_metric_families

    client.post("/predict", content=jpeg)
    client.delete("/classes/nothing")
    client.get("/nowhere")
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["edgefsl_requests_total", "200", "/predict"] == 1
    assert samples["edgefsl_requests_total", "404", "/classes/{label}"] == 1
    assert samples["edgefsl_requests_total", "404", "other"] == 1
    assert samples["edgefsl_predictions_total", "ok"] == samples["edgefsl_batch_size_count",] == 1
    assert samples["edgefsl_examples",] == 20


def test_openapi_describes_the_record_and_the_docs_name_every_route(client, jpeg, examples):
    schema = client.get("/openapi.json").json()
    assert set(schema["components"]["schemas"]["Record"]["properties"]) == set(
        client.post("/predict", content=jpeg).json()
    )
    assert "multipart/form-data" in json.dumps(schema["paths"]["/predict"])
    manual = "".join(
        (examples.parent / "docs/reference" / name).read_text() for name in ("service.md", "cell.md")
    )
    routes = [f"{method.upper()} {path}" for path, methods in schema["paths"].items() for method in methods]
    assert [route for route in routes if not re.search(f"`{re.escape(route)}[`?]", manual)] == []
