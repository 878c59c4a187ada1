import csv
import io

import numpy as np
import pytest
from PIL import Image
from results import START, result
from stations import encoded, listening

from edgefsl.support.example import example_id


def keep(client, paths):
    return [
        client.post("/predict?keep=true", files={"image": (path.name, path.read_bytes())}).json()
        for path in paths
    ]


def counts(client, query=""):
    answer = client.get(f"/results/counts?{query}").json()
    assert answer["total"] == sum(row["count"] for row in answer["counts"])
    return {row["class"]: row["count"] for row in answer["counts"]}


@pytest.fixture
def shift(client):
    """A station that has logged a part a minute for half an hour. Every third failed."""
    support = client.station.fitted.support
    for minute in range(30):
        verdict, label = ("pass", "glass") if minute % 3 else ("fail", None)
        client.outputs.log.send(result(support, verdict, label, minute, serial=f"=SN{minute}"))
    return client


def test_pages_follow_one_another_as_json_and_as_csv(shift):
    query = (
        "verdict=fail&verdict=fault&class=&since=2027-01-04T07:03:00+01:00&until=2027-01-04T06:27:00Z&limit=3"
    )
    serials, url = [], f"/results?{query}"
    while url:
        page = shift.get(url).json()
        serials += [one["serial"] for one in page["results"]]
        url = page["next"] and f"/results?{query}&before={page['next']}"
    assert serials == [f"=SN{minute}" for minute in range(24, 0, -3)]

    rows, url = [], f"/results?{query}&format=csv"
    while url:
        response = shift.get(url)
        rows += csv.DictReader(io.StringIO(response.text))
        url = response.links and response.url.join(response.links["next"]["url"])
    assert [row["serial"] for row in rows] == [f"'{serial}" for serial in serials]  # no formulas
    assert (rows[0]["time"], rows[0]["verdict"]) == ("2027-01-04T06:24:00.000+00:00", "fail")
    assert ",readiness," in shift.get("/results?type=readiness&format=csv").text


def test_the_counts_and_the_yield_add_up(shift):
    assert counts(shift) == {"glass": 20, None: 10}
    times = {"since": START.isoformat(), "until": START.replace(minute=40).isoformat()}
    periods = shift.get("/results/yield", params=times).json()
    assert [(one["pass"], one["fail"]) for one in periods] == [(6, 4), (7, 3), (7, 3), (0, 0)]
    assert shift.get("/results/counts").json()["verdicts"] == {"pass": 20, "fail": 10, "fault": 0, "none": 0}


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("?verdict=failed", "verdict"),
        ("?verdcit=fail", "verdcit"),
        ("?since=2027-01-04T06:00:00", "timezone"),
        ("?limit=10001", "limit"),
        ("?before=ffffffffffffffff", "before"),
        ("/yield", "since"),
        ("/yield?since=0001-01-01T00:00:00Z", "step"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(client, query, cause):
    response = client.get(f"/results{query}")
    assert (response.status_code in (400, 422), cause in response.json()["detail"]) == (True, True)


def test_only_images_that_ask_for_it_are_kept_and_the_least_certain_come_first(client, queries, jpeg):
    client.post("/predict", content=jpeg)
    assert client.get("/events/recent").json() == []
    answers = keep(client, queries)
    confidences = [event["confidence"] for event in client.get("/events/recent").json()]
    assert confidences == sorted(one["confidence"] for one in answers)
    for missing in "0" * 16, "f" * 16, "..":
        assert client.get(f"/events/{missing}/thumbnail").status_code == 404


def test_a_result_is_relabelled_and_renamed_and_outlasts_a_restart(serve, queries):
    client = serve()
    keep(client, queries[:1] * 3)
    event, *_ = client.get("/results").json()["results"]
    client.post(f"/events/{event['id']}/label", json={"label": "box"})
    client.patch("/classes/cardboard", json={"label": "card"})
    for station in client, serve():
        assert counts(station) == {"card": 2, "box": 1}
        [moved] = station.get("/results?class=box&label=cardboard").json()["results"]
        assert (moved["id"], moved["taught"]) == (event["id"], "box")


def test_a_frame_of_high_bit_depth_is_taught_with_its_own_values(client, photo):
    body = encoded(Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 257), "TIFF")
    client.post("/predict?keep=true", content=body)
    [event] = client.get("/events/recent").json()
    assert client.get(f"/events/{event['id']}/image").headers["content-type"] == "image/jpeg"
    [example] = client.post(f"/events/{event['id']}/label", json={"label": "raw"}).json()["examples"]
    assert example["id"] == example_id(body)


def test_a_log_that_cannot_be_opened_is_shown_and_stops_no_event(serve, queries, tmp_path):
    (tmp_path / "data").write_text("in the way")
    with listening(client := serve()) as next_of:
        keep(client, queries[:1])
        assert next_of("part")["label"] == "cardboard"
    fault, results = client.get("/health").json()["log"], client.get("/results")
    assert (str(tmp_path / "data") in fault, results.status_code, results.json()["detail"]) == (
        True,
        503,
        fault,
    )
