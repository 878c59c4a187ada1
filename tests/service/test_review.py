import pytest
from parts import RESOLUTION, plate, scratched, stained
from stations import encoded


def settled_review(client):
    while (review := client.get("/review").json())["unchecked"]:
        pass
    return review


def test_counts_add_up_and_follow_teaching_and_renames(serve):
    def counts():
        review = client.get("/review").json()
        rows = {one["label"]: one["events"] for one in review["classes"]}
        rows |= {name: review[name] for name in ("unknown", "unjudged", "removed") if review[name]}
        assert sum(rows.values()) == review["events"] == 3
        return rows

    client = serve(empty=True, settings={"normal": "good", "resolution": RESOLUTION})
    client.post("/classes/good/examples", files=[("image", encoded(plate(seed))) for seed in range(6)])
    for image in plate(0), scratched(8), stained(9):
        client.post("/predict?keep=true", content=encoded(image))
    assert counts() == {"good": 1, "unknown": 2}
    newest = client.get("/results").json()["results"][0]
    taught = client.post(f"/events/{newest['id']}/label", json={"label": "stain"}).json()
    client.patch("/classes/good", json={"label": "fine"})
    assert counts() == {"fine": 1, "stain": 1, "unknown": 1}
    client.post(f"/changes/{taught['change']}/undo")
    assert counts() == {"fine": 1, "unknown": 2}


def test_recent_parts_are_scored_by_the_classifier_as_it_is_now(serve):
    client = serve(empty=True, settings={"normal": "good", "resolution": RESOLUTION})
    client.post("/classes/good/examples", files=[("image", encoded(plate(seed))) for seed in range(6)])
    bodies = [encoded(plate(seed)) for seed in range(10, 19)] + [encoded(stained(20))]
    logged = [client.post("/predict?keep=true", content=body).json()["anomaly"] for body in bodies]
    client.post("/classes/good/examples", files=[("image", encoded(plate(seed))) for seed in range(30, 34)])
    client.post("/classes/stain/examples", content=encoded(stained(9)))

    now = [client.post("/predict", content=body).json()["anomaly"] for body in bodies]
    review = settled_review(client)
    threshold = dict(review["thresholds"])[client.get("/settings").json()["false_rejects"]]
    assert now != pytest.approx(logged, abs=1e-3)
    assert sorted(score / threshold for score in review["event_scores"]) == pytest.approx(
        sorted(now), abs=1e-3
    )


def test_results_are_paged_least_certain_first(client, queries):
    answers = [client.post("/predict?keep=true", content=path.read_bytes()).json() for path in queries[:5]]
    first = client.get("/review/results?limit=3").json()
    second = client.get(f"/review/results?limit=3&offset={first['next']}").json()
    confidences = [result["confidence"] for result in first["results"] + second["results"]]
    assert (confidences, second["next"]) == (sorted(answer["confidence"] for answer in answers), None)
