import csv
import io
import shutil
import zipfile

import pytest
from parts import RESOLUTION, plate, stained
from PIL import ExifTags, Image
from receivers import wait_until
from stations import counts_on_disk, encoded

from edgefsl.errors import InputError
from edgefsl.service import limits
from edgefsl.support.example import example_id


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
    entry = client.teacher.unlabelled.entry(question(client)["id"])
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
    assert [example_id(path) for path in (tmp_path / "data").glob("upload-*")] == [example_id(jpeg)]
    assert settled(serve())["uploads"] == 1
    assert client.delete("/unlabelled").json()["uploads"] == 0
    assert own.exists()
    assert not list((tmp_path / "data").glob("upload-*"))


def test_too_many_images_are_refused(serve, queries, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNLABELLED", 11)
    with pytest.raises(InputError, match="12 unlabelled images are over the limit of 11"):
        serve(unlabelled=queries)


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "TIFF"])
def test_an_upload_loses_its_position_and_is_private(client, photo, tmp_path, kind):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "our factory"}
    photo.save(stream := io.BytesIO(), kind, exif=exif.tobytes())
    assert b"our factory" in stream.getvalue()
    client.post("/unlabelled", content=stream.getvalue()).raise_for_status()
    [path] = (tmp_path / "data").glob("upload-*")
    assert b"our factory" not in path.read_bytes()
    assert path.stat().st_mode & 0o077 == 0


def test_the_uploads_of_0_2_0_keep_their_names_and_labels(serve, classifier, jpeg, tmp_path):
    (tmp_path / "data").mkdir()
    (path := tmp_path / "data" / "upload-0123456789ab-my_photo-1.jpg").write_bytes(jpeg)
    classifier.add("box", path)
    classifier.save(tmp_path / "parts.fsl")
    client = serve()
    settled(client)
    [image] = client.get("/unlabelled/labels").json()
    assert (image["name"], image["label"]) == ("my_photo-1.jpg", "box")
    assert path.stat().st_mode & 0o077 == 0


def test_the_labels_come_back_under_the_original_names(serve, queries, photo):
    client = serve()
    names = ["=a photo (é).jpg", "day 1/IMG.jpg", "day 2/IMG.jpg", "../../up.jpg", "scan.bmp"]
    bodies = [path.read_bytes() for path in queries[3:7]] + [encoded(photo, "BMP")]
    uploads = client.post(
        "/unlabelled", files=[("image", one) for one in zip(names, bodies, strict=True)]
    ).json()
    settled(client)
    client.post("/unlabelled/labels", json={"images": [one["id"] for one in uploads[:4]], "label": ".."})

    rows = list(csv.reader(io.StringIO(client.get("/unlabelled/labels.csv").text)))
    assert rows[:3] == [
        ["path", "label", "labelled_by"],
        ["../../up.jpg", "..", "user"],
        [f"'{names[0]}", "..", "user"],
    ]
    assert rows[-1] == ["scan.bmp", "cardboard", "model"]
    archive = zipfile.ZipFile(io.BytesIO(client.get("/unlabelled/labels.zip").content))
    labelled = [f"%2E./{name}" for name in ("up.jpg", names[0], "IMG.jpg", "IMG-2.jpg")]
    assert archive.namelist() == [*labelled, "cardboard/scan.bmp.png"]
    assert example_id(archive.read(labelled[1])) == example_id(bodies[0])
    assert len(client.get("/unlabelled/labels.csv?guesses=false").text.splitlines()) == 5


def test_an_untaught_defect_is_not_sorted_among_the_good_parts(serve):
    client = serve(empty=True, settings={"normal": "good", "resolution": RESOLUTION})
    client.post("/classes/good/examples", files=[("image", encoded(plate(seed))) for seed in range(6)])
    client.post("/unlabelled", files={"image": ("stain.png", encoded(stained(9)))})
    settled(client)
    assert client.get("/unlabelled/labels.csv").text.splitlines()[1] == "stain.png,,model"
