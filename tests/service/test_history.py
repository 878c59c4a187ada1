import numpy as np
import pytest
from PIL import Image
from stations import counts_on_disk, encoded, listening

from edgefsl.support.example import example_id


def keep(client, paths):
    return [client.post("/predict?keep=true", files={"image": path.open("rb")}).json() for path in paths]


def recent(client):
    return client.get("/events/recent").json()


def test_only_images_that_ask_for_it_are_kept_and_the_least_certain_come_first(client, queries, jpeg):
    client.post("/predict", content=jpeg)
    assert recent(client) == []
    answers = keep(client, queries)
    assert [event["confidence"] for event in recent(client)] == sorted(one["confidence"] for one in answers)


def test_an_event_is_relabelled_and_outlasts_a_restart(serve, queries):
    client = serve()
    keep(client, queries[:1])
    [event] = recent(client)
    for label in "paper", "box":
        client.post(f"/events/{event['id']}/label", json={"label": label})
    assert counts_on_disk(client) == {"box": 1, "cardboard": 5, "glass": 5, "metal": 5, "paper": 5}
    assert recent(serve()) == [{**event, "taught": "box"}]


def test_a_frame_of_high_bit_depth_is_taught_with_its_own_values(client, photo):
    body = encoded(Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 257), "TIFF")
    client.post("/predict?keep=true", content=body)
    [event] = recent(client)
    assert client.get(f"/events/{event['id']}/image").headers["content-type"] == "image/jpeg"
    [example] = client.post(f"/events/{event['id']}/label", json={"label": "raw"}).json()["examples"]
    assert example["id"] == example_id(body)


def test_frames_stay_under_the_cap_and_other_files_stay(serve, queries, tmp_path):
    (folder := tmp_path / "data").mkdir()
    (own := folder / "event-photo.jpg").write_bytes(b"the user's")
    (folder / f"event-{0:016x}.json").write_text('{"torn')

    def disk_bytes():
        return sum(path.stat().st_blocks * 512 for path in folder.iterdir() if path != own)

    client = serve(max_disk_bytes=300_000)
    for path in queries:
        keep(client, [path])
        assert 0 < disk_bytes() <= 150_000
        assert path.name in {event["path"] for event in recent(client)}
    assert recent(serve(max_disk_bytes=0)) == []
    assert list(folder.iterdir()) == [own]


def test_an_event_is_given_even_if_its_frame_cannot_be_kept(client, queries, tmp_path):
    (tmp_path / "data").write_text("in the way")
    with listening(client) as next_of:
        keep(client, queries[:1])
        event = next_of("part")
    assert (event["label"], event["id"]) == ("cardboard", None)


def test_the_review_counts_and_holds_out(client, classifier, queries, jpeg):
    answers = keep(client, queries)
    client.post("/classes/box/examples", content=jpeg)
    review = client.get("/review").json()
    classes = {one["label"]: one for one in review["classes"]}
    assert classes["box"] == {
        "label": "box",
        "examples": 1,
        "events": 0,
        "accuracy": None,
        "needs_examples": True,
    }
    assert classes["glass"]["events"] == sum(one["label"] == "glass" for one in answers)
    assert review["accuracy"] == pytest.approx(np.mean([one["right"] for one in review["held_out"]]))
    assert review["accuracy"] > 0.3


def test_held_out_accuracy_sees_through_meaningless_labels(serve, examples):
    client = serve(empty=True)
    for index, path in enumerate(sorted(examples.glob("support/*/*"))):
        client.post(f"/classes/class {index % 5}/examples", content=path.read_bytes())
    review = client.get("/review").json()
    assert review["accuracy"] < 0.4
    assert all(one["needs_examples"] for one in review["classes"])
