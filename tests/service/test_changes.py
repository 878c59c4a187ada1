"""The queue of changes, and undo."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parts import RESOLUTION, plate
from receivers import wait_until
from stations import Camera, counts_on_disk, encoded

ASYNC = {"Prefer": "respond-async"}
SHIPPED = {"cardboard": 5, "glass": 5, "metal": 5, "paper": 5}


def encoded_plates(seeds):
    return [("image", encoded(plate(seed))) for seed in seeds]


def undo_latest(client):
    return client.post(f"/changes/{client.get('/status').json()['undo']['action']}/undo").json()


def view_of(client, camera):
    """A view of what the camera is being shown now."""

    def newest():
        view = client.station.view(0)
        return view and np.abs(view.frame.content().astype(int) - camera.scene["pixels"]).max() < 5

    wait_until(newest)
    return client.get("/cameras/0/view").json()


def test_a_burst_is_learnt_once_and_each_capture_is_the_frame_that_was_shown(serve, saving, queries):
    camera = Camera().show(queries[0])
    client, shown, changes = serve(sources=[camera]), [], []
    saving.clear()
    client.post("/classes", json={"label": "idle", "role": "idle"}, headers=ASYNC)
    client.patch("/settings", json={"find": False}, headers=ASYNC)
    wait_until(lambda: saving.count == 1)
    for path in queries[:4]:
        shown.append(camera.show(path).scene["pixels"])
        body = {"label": "box", "frame": view_of(client, camera)["frame"]}
        changes.append(client.post("/cameras/0/capture", json=body, headers=ASYNC).json()["change"])
    view_of(client, camera.show(queries[9]))
    assert [one["label"] for one in client.get("/status").json()["pending"]].count("box") == 4
    saving.set()

    for change, pixels in zip(changes, shown, strict=True):
        [example] = client.get(f"/changes/{change}").json()["examples"]
        stored = client.station.served.classifier.example_image(example["id"])
        assert np.abs(np.asarray(stored).astype(int) - pixels).max() < 5
    assert saving.count == 2
    undo_latest(client)
    assert counts_on_disk(client)["box"] == 3


def test_a_frame_that_is_no_longer_kept_is_refused(serve, queries):
    client = serve(sources=[Camera().show(queries[0])])
    assert client.post("/cameras/0/capture", json={"label": "box", "frame": "0"}).status_code == 410
    assert counts_on_disk(client) == SHIPPED


def test_nothing_is_answered_or_served_before_it_is_saved(client, saving, jpeg):
    saving.clear()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(client.post, "/classes/box/examples", content=jpeg)
        wait_until(lambda: saving.count)
        assert client.post("/predict", content=jpeg).json()["label"] == "cardboard"
        assert not answer.done()
        saving.set()
    assert client.post("/predict", content=jpeg).json()["label"] == "box"


def test_a_change_that_fails_leaves_the_others_of_its_burst(client, saving):
    saving.clear()
    labels = "glass", "metal", "nothing", "paper"
    changes = [client.delete(f"/classes/{label}", headers=ASYNC).json()["change"] for label in labels]
    saving.set()
    assert [client.get(f"/changes/{change}").status_code for change in changes] == [200, 200, 404, 200]
    assert counts_on_disk(client) == {"cardboard": 5}


def test_repeated_requests_and_undos_count_once(client, jpeg):
    client.delete("/classes/metal")
    renames = [
        client.patch("/classes/glass", json={"label": "jar"}, headers={"Idempotency-Key": "k"}) for _ in "12"
    ]
    assert renames[0].json() == renames[1].json()
    for _ in range(2):
        client.post("/classes/box/examples", content=jpeg)
    assert undo_latest(client)["description"] == "Undone: Added 1 image to box"
    for _ in range(2):
        client.post("/changes/k/undo").raise_for_status()
    assert counts_on_disk(client) == {"cardboard": 5, "glass": 5, "paper": 5}
    assert client.get("/status").json()["undo"]["description"] == "Removed the class metal"


def test_an_action_is_undone_whole_and_an_undo_can_be_undone(client, queries):
    for label, path in zip("ab", queries, strict=False):
        client.post(
            f"/classes/{label}/examples", content=path.read_bytes(), headers={"Edgefsl-Action": "drop"}
        )
    undone = undo_latest(client)
    assert (undone["description"], counts_on_disk(client)) == ("Undone: Added 2 images to a, b", SHIPPED)
    client.post(f"/changes/{undone['change']}/undo")
    assert counts_on_disk(client) == {**SHIPPED, "a": 1, "b": 1}
    assert client.get("/status").json()["undo"]["action"] == "drop"


@pytest.mark.parametrize(("deleted", "new_name"), [(1, "fine"), (3, "fine"), (1, "other")])
def test_undoing_a_deletion_after_a_rename_does_not_make_good_a_defect(serve, deleted, new_name):
    client = serve(empty=True, settings={"normal": "good", "resolution": RESOLUTION})
    examples = client.post("/classes/good/examples", files=encoded_plates(range(3))).json()["examples"]
    client.post("/classes/other/examples", files=encoded_plates([3]))
    for example in examples[:deleted]:
        client.delete(f"/examples/{example['id']}", headers={"Edgefsl-Action": "deletion"})
    client.patch("/classes/good", json={"label": new_name})
    client.post("/changes/deletion/undo").raise_for_status()
    status = client.get("/status").json()
    assert {one["label"] for one in status["classes"]} == {new_name, "other"}
    assert (status["normal"], sum(counts_on_disk(client).values())) == (new_name, 4)


def test_a_change_belongs_to_its_recipe(serve, saved, tmp_path):
    (folder := tmp_path / "recipes").mkdir()
    for name in "a", "b":
        (folder / f"{name}.fsl").write_bytes(saved.read_bytes())
    client = serve(recipes=folder)
    client.put("/recipes/current", json={"name": "a"})
    change = client.delete("/classes/glass").json()["change"]
    client.put("/recipes/current", json={"name": "b"})
    assert client.get("/status").json()["undo"] is None
    assert client.post(f"/changes/{change}/undo").status_code == 409
    client.put("/recipes/current", json={"name": "a"})
    assert len(undo_latest(client)["examples"]) == 5


def test_undoing_any_changes_in_turn_passes_back_through_each_state(client):
    def state():
        status = client.get("/status").json()
        return status["classes"], status["settings"], client.get("/classes").json()

    names = st.sampled_from([*SHIPPED, "GLASS", "new", ".."])
    ids = st.sampled_from([example.id for example in client.station.fitted.support.examples[::5]])
    body = st.fixed_dictionaries({"label": names})
    requests = st.one_of(
        st.tuples(st.just("POST"), st.just("/classes"), body),
        st.tuples(st.sampled_from(["PATCH", "DELETE"]), names.map("/class?label={}".format), body),
        st.tuples(st.sampled_from(["PATCH", "DELETE"]), ids.map("/examples/{}".format), body),
        st.tuples(
            st.just("PATCH"),
            st.just("/settings"),
            st.fixed_dictionaries({"idle": names, "find": st.just(False)}),
        ),
    )

    @settings(max_examples=8)
    @given(st.lists(requests, min_size=3, max_size=6))
    def check(steps):
        states = [state()]
        for method, path, json in steps:
            client.request(method, path, json=json)
            if (reached := state()) != states[-1]:
                states.append(reached)
        for earlier in reversed(states[:-1]):
            undo_latest(client)
            assert state() == earlier
        assert client.get("/status").json()["undo"] is None

    check()
