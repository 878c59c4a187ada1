import errno
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from parts import RESOLUTION, plate, stained
from receivers import wait_until
from stations import counts_on_disk, encoded

from edgefsl import Classifier

SHIPPED = {"cardboard": 5, "glass": 5, "metal": 5, "paper": 5}


def undo(client, response):
    client.post(f"/changes/{response.json()['change']}/undo").raise_for_status()


def test_a_station_that_starts_with_no_file_saves_each_change_before_it_answers(serve, queries, jpeg):
    client = serve(empty=True)
    added = client.post("/classes/box/examples", content=jpeg)
    assert added.status_code == 201
    assert counts_on_disk(client) == {"box": 1}
    client.post("/classes/can/examples", files=[("image", path.read_bytes()) for path in queries[6:9]])
    assert counts_on_disk(client) == {"box": 1, "can": 3}
    assert client.post("/predict", content=jpeg).json()["label"] == "box"

    [example] = added.json()["examples"]
    assert client.get("/classes/box/examples").json() == [example]
    assert client.get(f"/examples/{example['id']}/thumbnail").headers["content-type"] == "image/jpeg"
    client.patch(f"/examples/{example['id']}", json={"label": "can"})
    assert counts_on_disk(client) == {"can": 4}
    client.delete(f"/examples/{example['id']}")
    assert counts_on_disk(client) == {"can": 3}
    client.delete("/classes/can")
    assert counts_on_disk(client) == {}
    assert client.get("/classes").json() == []


def test_undo_takes_back_one_change_and_leaves_later_ones(client, jpeg, queries):
    [first, second, *_] = client.get("/classes/glass/examples").json()
    changes = [
        client.post("/classes/box/examples", content=jpeg),
        client.patch(f"/examples/{first['id']}", json={"label": "paper"}),
        client.delete(f"/examples/{second['id']}"),
        client.delete("/classes/metal"),
    ]
    client.post("/classes/later/examples", content=queries[1].read_bytes())
    for change in changes:
        undo(client, change)
    assert counts_on_disk(client) == {**SHIPPED, "later": 1}


def test_undoing_the_addition_of_a_known_image_does_not_remove_it(client, examples):
    known = next((examples / "support" / "glass").iterdir()).read_bytes()
    for label in "glass", "metal":
        undo(client, client.post(f"/classes/{label}/examples", content=known))
        assert counts_on_disk(client) == SHIPPED


def test_a_class_is_renamed_with_its_role_or_merged(client):
    client.patch("/settings", json={"idle": "glass"})
    renamed = client.patch("/classes/glass", json={"label": "Glass"})
    assert client.get("/settings").json()["idle"] == "Glass"
    undo(client, renamed)
    assert client.get("/settings").json()["idle"] == "glass"
    client.patch("/classes/paper", json={"label": "CARDBOARD"})
    assert counts_on_disk(client) == {"cardboard": 10, "glass": 5, "metal": 5}


@pytest.mark.parametrize("label", ["M6/M8 bolt", "../up", "50%", "a?b#c", "良品", "x/examples"])
def test_any_text_is_a_label(client, jpeg, label):
    path = f"/classes/{quote(label, safe='')}"
    assert client.post(f"{path}/examples", content=jpeg).json()["examples"][0]["label"] == label
    assert client.post("/predict", content=jpeg).json()["label"] == label
    client.delete(path)
    assert counts_on_disk(client) == SHIPPED


def test_names_that_are_not_unicode_are_listed(serve, classifier, queries, jpeg, tmp_path):
    (odd := tmp_path / "caf\udce9.jpg").write_bytes(jpeg)
    classifier.add("caf\udce9", odd)
    classifier.save(tmp_path / "parts.fsl")
    client = serve()
    assert client.post("/predict?keep=true", content=jpeg).json()["label"] == "caf\udce9"
    assert client.post("/preview", content=jpeg).json()["prediction"]["label"] == "caf\udce9"
    for path in "/classes", "/review", "/events/recent", "/metrics":
        assert "caf" in client.get(path).text


def test_a_refused_request_changes_nothing(client, jpeg):
    before = client.path.read_bytes()
    for method, path, request, status in [
        ("POST", "/classes/box/examples", {"files": [("a", jpeg), ("b", b"no image")]}, 400),
        ("POST", "/classes/%20/examples", {"content": jpeg}, 400),
        ("POST", f"/classes/{'x' * 101}/examples", {"content": jpeg}, 422),
        ("DELETE", "/classes/nothing", {}, 404),
        ("DELETE", "/examples/glass114.jpg", {}, 404),
        ("PATCH", "/classes/glass", {"json": {"name": "x"}}, 422),
        ("PATCH", "/settings", {"json": {"roi": {"box": [0, 0, 50, 50]}, "min_confidence": 2}}, 400),
        ("PATCH", "/settings", {"json": {"roi": {"box": [0, 0, 900, 900]}}}, 400),
        ("POST", "/changes/7/undo", {}, 404),
    ]:
        response = client.request(method, path, **request)
        assert (response.status_code, type(response.json()["detail"])) == (status, str), path
    assert client.get("/settings").json()["roi"] is None
    assert client.path.read_bytes() == before


def test_a_change_that_cannot_be_saved_is_taken_back(client, jpeg, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full_disk)
        response = client.post("/classes/box/examples", content=jpeg)
    assert (response.status_code, "No space left" in response.text) == (507, True)
    assert client.post("/predict", content=jpeg).json()["label"] == "cardboard"
    client.delete("/classes/glass")
    assert "box" not in counts_on_disk(client)


def test_clients_and_another_program_all_keep_their_changes(client, encoder, queries):
    other = Classifier.load(client.path, encoder)
    other.add("outside", queries[0])
    with ThreadPoolExecutor(4) as pool:
        for path in queries[1:]:
            pool.submit(client.post, "/classes/posted/examples", content=path.read_bytes())
        other.save(client.path)
    assert counts_on_disk(client) == {**SHIPPED, "outside": 1, "posted": 11}


def test_it_follows_its_file_and_keeps_the_command_lines_settings(serve, encoder):
    client = serve(settings={"reject": True})
    other = Classifier.load(client.path, encoder)
    other.remove("glass")
    other.save(client.path)
    wait_until(lambda: len(client.get("/classes").json()) == 3)
    assert client.get("/settings").json()["reject"]


def test_the_download_is_what_is_served_even_if_the_file_is_gone(client, encoder, queries, tmp_path):
    client.patch("/settings", json={"min_confidence": 0.9})
    served = [client.post("/predict", files={"image": path.open("rb")}).json() for path in queries]
    client.path.unlink()
    response = client.get("/classifier")
    assert "parts.fsl" in response.headers["content-disposition"]
    (copy := tmp_path / "copy.fsl").write_bytes(response.content)
    predictions = Classifier.load(copy, encoder).predict(queries, alone=True)
    assert [(one.label, one.status) for one in predictions] == [
        (one["label"], one["status"]) for one in served
    ]
    assert "review" in {one.status for one in predictions}


def test_a_download_whose_images_are_lost_says_why(client):
    client.path.write_bytes(b"damaged")
    response = client.get("/classifier")
    assert (response.status_code, "parts.fsl is damaged" in response.text) == (409, True)


@pytest.mark.parametrize("inspect", [True, False])
def test_a_second_class_that_would_end_inspection_is_refused_until_the_choice_is_made(serve, inspect):
    client = serve(empty=True, settings={"reject": True, "resolution": RESOLUTION})
    client.post("/classes/good/examples", files=[("image", encoded(plate(seed))) for seed in range(3)])
    refused = client.post("/classes/stain/examples", content=encoded(stained(9)))
    assert (refused.status_code, refused.json()["choice"]) == (409, "inspect")
    assert counts_on_disk(client) == {"good": 3}

    taught = client.post("/classes/stain/examples", params={"inspect": inspect}, content=encoded(stained(9)))
    assert client.get("/status").json()["inspecting"] == inspect
    undo(client, taught)
    status = client.get("/status").json()
    assert (status["normal"], status["settings"]["normal"]) == ("good", None)


def test_no_normal_on_the_command_line_has_made_that_choice(serve):
    client = serve(empty=True, settings={"reject": True, "normal": None, "resolution": RESOLUTION})
    client.post("/classes/good/examples", content=encoded(plate(0)))
    assert client.post("/classes/stain/examples", content=encoded(stained(9))).status_code == 201


def test_a_change_says_what_it_really_did(client, examples, jpeg):
    glass, metal = (next((examples / "support" / name).iterdir()).read_bytes() for name in ("glass", "metal"))
    files = [
        ("image", (f"{number}.jpg", body)) for number, body in enumerate([jpeg, glass, metal, jpeg, b"x"])
    ]
    answer = client.post("/classes/glass/examples?keep_going=true", files=files).json()
    assert answer["description"] == (
        "Added 1 image to glass. Moved 1 image from metal to glass. 2 images were in glass already"
    )
    assert [text[:6] for text in answer["refused"]] == ["4.jpg:"]
    assert client.patch("/classes/metal", json={"label": "GLASS", "merge": False}).json()["choice"] == "merge"
    assert (
        client.patch("/classes/metal", json={"label": "GLASS"}).json()["description"]
        == "Merged metal into glass"
    )


def test_classes_keep_their_numbers_through_renames_removals_and_a_restart(serve):
    def numbers(client):
        return {one["label"]: one["number"] for one in client.get("/status").json()["classes"]}

    client = serve()
    client.post("/classes", json={"label": "a new one"})
    client.patch("/classes/cardboard", json={"label": "zinc"})
    removal = client.delete("/classes/glass")
    assert numbers(client) == numbers(serve()) == {"zinc": 1, "metal": 3, "paper": 4, "a new one": 5}
    undo(client, removal)
    assert numbers(client)["glass"] == 2


def test_regions_a_grid_and_a_count_are_one_change(client):
    before = client.get("/settings").json()
    regions = {"left": [0, 0, 100, 320], "right": [100, 0, 140, 320]}
    wanted = {
        "regions": regions,
        "grid": [1, 2],
        "ignore": [[0, 0, 9, 9]],
        "frame_size": [240, 320],
        "expect": 4,
    }
    misfit = client.patch("/settings", json=wanted | {"frame_size": [640, 320]})
    assert "examples of another shape" in misfit.json()["detail"]
    assert client.patch("/settings", json=wanted).json() == before | wanted
    client.post(f"/changes/{client.get('/status').json()['undo']['action']}/undo")
    assert client.get("/settings").json() == before
