import shutil

import pytest
from receivers import wait_until
from stations import counts_on_disk

from edgefsl.errors import InputError
from edgefsl.service import limits


def settled(client):
    wait_until(lambda: not client.get("/unlabelled").json()["waiting"])
    return client.get("/unlabelled").json()


def question(client, skip=()):
    return client.post("/unlabelled/question", json={"skip": list(skip)}).json()


def answer(client, asked):
    label = asked["name"].rstrip("0123456789.jpg").removeprefix("copy-")
    return client.post("/unlabelled/labels", json={"images": [asked["id"]], "label": label})


def test_each_image_is_asked_about_once_even_if_it_is_a_copy(serve, queries, tmp_path):
    copy = shutil.copy(queries[0], tmp_path / f"copy-{queries[0].name}")
    (broken := tmp_path / "broken.jpg").write_bytes(b"no image")
    client = serve(empty=True, unlabelled=[*queries, copy, broken])
    assert settled(client) == {"images": 13, "labelled": 0, "waiting": 0, "unreadable": 1, "uploads": 0}
    assert sum(group["size"] for group in client.get("/unlabelled/groups").json()) == 13
    for _ in range(13):
        answer(client, question(client))
    assert question(client) is None
    assert client.get("/unlabelled/groups").json() == []
    assert counts_on_disk(client) == {"cardboard": 3, "glass": 3, "metal": 3, "paper": 3}


def test_skipping_undoing_and_restarting(serve, queries):
    client = serve(unlabelled=queries)
    settled(client)
    first = question(client)
    assert question(client, [first["id"]]) != first
    client.post(f"/changes/{answer(client, first).json()['change']}/undo")
    assert question(client) == first
    answer(client, first)
    assert settled(serve(unlabelled=queries))["labelled"] == 1


def test_a_new_region_embeds_the_images_again(serve, queries):
    client = serve(empty=True, unlabelled=queries)
    settled(client)
    entry = client.station.unlabelled.entry(question(client)["id"])
    before = entry.pooled
    client.patch("/settings", json={"roi": {"box": [0, 0, 100, 100]}})
    assert settled(client)["images"] == 12
    assert before @ entry.pooled < 0.9


def test_uploads_stay_in_their_folder_and_under_the_cap(serve, queries, jpeg, tmp_path):
    own = shutil.copy(queries[1], tmp_path / "own.jpg")
    client = serve(max_disk_bytes=3 * len(jpeg), unlabelled=[own])
    for _ in range(2):
        assert client.post("/unlabelled", files={"image": ("../../parts.fsl", jpeg)}).status_code == 201
    assert client.post("/unlabelled", files={"image": ("other.jpg", jpeg)}).status_code == 507
    assert client.post("/unlabelled", content=b"no image").status_code == 400
    assert [path.read_bytes() for path in (tmp_path / "data").iterdir()] == [jpeg]
    assert settled(serve())["uploads"] == 1
    assert client.delete("/unlabelled").json()["uploads"] == 0
    assert own.exists()
    assert not list((tmp_path / "data").iterdir())


def test_too_many_images_are_refused(serve, queries, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNLABELLED", 11)
    with pytest.raises(InputError, match="12 unlabelled images are over the limit of 11"):
        serve(unlabelled=queries)
