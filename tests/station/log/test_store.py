import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import ExifTags, Image
from receivers import program, wait_until
from results import noise, result, serving

from edgefsl import Classifier
from edgefsl.images import NamedImage
from edgefsl.station.log import Log, NotKept, Query, writer

HERE = Path(__file__).parent
EVERY = {"query": Query(), "limit": 10**6}


def keep(log, parts):
    """Send parts no faster than their images are written."""
    for part in (parts := list(parts)):
        log.send(part)
        log.flush()
    return [part.id for part in parts]


def with_images(log):
    return {entry.id for entry in log.find(**EVERY) if entry.has_image}


def disk_bytes(folder):
    return sum(path.stat().st_blocks * 512 for path in folder.iterdir())


def in_own_process(function, *arguments, before=()):
    """A command that calls a function of this file with some paths."""
    code = f"import runpy, sys; runpy.run_path({__file__!r})[{function.__name__!r}](*sys.argv[1:])"
    paths = os.pathsep.join([str(HERE.parents[1]), os.environ.get("PYTHONPATH", "")]).strip(os.pathsep)
    return [*before, "env", f"PYTHONPATH={paths}", sys.executable, "-c", code, *map(str, arguments)]


def test_passes_images_go_first_then_those_of_rejects_and_rows_last(open_log, support, folder):
    log = open_log(400_000)
    rejects = keep(log, (result(support, verdict, image=noise()) for verdict in ("fail", "fault", "fail")))
    passes = keep(log, (result(support, image=noise()) for _ in range(30)))
    kept = len(with_images(log)) - len(rejects)
    assert 0 < kept < 30
    assert with_images(log) == {*rejects, *passes[-kept:]}

    rejects += keep(log, (result(support, "fail", image=noise()) for _ in range(30)))
    keep(log, [result(support, image=noise())])
    assert with_images(log) == set(rejects[-len(with_images(log)) :])
    assert len(log.find(**EVERY)) == 64

    while len(log.find(Query(), limit=1, before=rejects[1])) == 1:  # until the oldest row goes
        assert disk_bytes(folder) <= 400_000
        for _ in range(10):
            log.send(result(support))
    assert not with_images(log)
    log.close()
    newest = keep(log := open_log(400_000), [result(support, "fail", image=noise(32))])
    assert with_images(log) == set(newest)  # deleting rows has made room again


def test_an_image_that_cannot_fit_costs_no_other(open_log, support):
    log = open_log(400_000)
    small, large = keep(log, [result(support, image=noise()), result(support, "fail", image=noise(600))])
    assert (with_images(log), len(log.find(**EVERY))) == ({small}, 2)
    with pytest.raises(NotKept):
        log.image(large)


def test_a_slow_disk_holds_nothing_up_and_costs_only_images_of_passes(log, support, monkeypatch):
    released, encode = threading.Event(), writer.encode
    monkeypatch.setattr(writer, "encode", lambda part: released.wait() and encode(part))
    parts = [result(support, "pass" if number % 10 else "fail", image=noise(8)) for number in range(100)]
    for part in parts:
        log.send(part)
    released.set()
    log.flush()
    assert len(log.find(**EVERY)) == 100
    assert {part.id for part in parts[::10]} < with_images(log) < {part.id for part in parts}


def test_files_are_private_and_images_lose_their_location(log, support, folder, photo):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {
        ExifTags.GPS.GPSLatitudeRef: "N",
        ExifTags.GPS.GPSMapDatum: "our secret site",
    }
    for kind in "JPEG", "PNG", "WEBP", "TIFF":
        photo.save(upload := io.BytesIO(), kind, exif=exif.tobytes())
        assert b"secret" in upload.getvalue()
        [kept] = keep(log, [result(support, image=NamedImage("photo", upload.getvalue()))])
        assert log.image(kept).decoded().size == photo.size
    assert folder.stat().st_mode & 0o777 == 0o700
    for path in folder.iterdir():
        assert (path.stat().st_mode & 0o777, b"secret" in path.read_bytes()) == (0o600, False)


def test_what_a_kill_leaves_is_tidied_and_other_files_stay(open_log, support, folder):
    whole, torn = keep(log := open_log(), [result(support, image=noise()) for _ in range(2)])
    log.close()
    (folder / f"event-{torn}.png").unlink()
    for name in f"event-{0:016x}.jpg", f"event-{1:016x}.json", "event-photo.jpg":
        (folder / name).write_text('{"torn')
    assert with_images(open_log()) == {whole}
    names = {path.name for path in folder.glob("event-*")}
    assert names == {f"event-{whole}.png", f"event-{whole}.view.jpg", "event-photo.jpg"}


def write_until_killed(folder, saved, bundle):
    support, log = Classifier.load(saved, bundle, backend="cpu").support, Log(Path(folder), 10**6)
    log.outbox("mqtt")
    while True:
        log.send(part := result(support, image=noise()))
        log.flush(images=False)
        print(part.id, flush=True)


def test_a_kill_loses_no_row_that_was_written(open_log, folder, saved, bundle_path):
    command, written = in_own_process(write_until_killed, folder, saved, bundle_path), []
    for count in 3, 70:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            written += [process.stdout.readline().strip() for _ in range(count)]
            process.kill()
    log = open_log(10**6)
    entries = log.find(**EVERY)
    assert set(written) <= {entry.id for entry in entries}
    assert len(log.outbox("mqtt")) == len(entries)
    assert {log.image(event).decoded().size for event in with_images(log)} == {(64, 64)}


def fill_the_disk(disk, saved, bundle):
    """Runs where `disk` can be mounted, and makes it a file system of 2 MB."""

    def fill():
        subprocess.run(f"cat /dev/zero >> {disk}/hog", shell=True, stderr=subprocess.DEVNULL)

    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], check=True)
    support, writer.RETRY_SECONDS = Classifier.load(saved, bundle, backend="cpu").support, 0.01
    log = Log(Path(disk, "data"), 10**8)
    sent = keep(log, [result(support, verdict, image=noise()) for verdict in ("fail", "pass", "pass")])
    for is_restarted in False, True:
        if is_restarted:
            log.close()
            fill()
            log = Log(Path(disk, "data"), 10**8)
        outbox = log.outbox("mqtt")
        for _ in range(50):
            fill()
            sent += keep(log, [result(support, image=noise())])
        assert "cannot be written" in log.fault
        while outbox:  # delivery goes on
            event, record = outbox.first()
            outbox.remove(event)
        assert json.loads(record)["id"] == sent[-1]
        Path(disk, "hog").unlink()
        wait_until(lambda log=log: not log.fault)
        assert [entry.id for entry in log.find(**EVERY)] == sent[::-1]
        assert log.image(sent[0]).decoded().size == (64, 64)
    log.close()
    assert not Log(Path(disk, "data"), 10**8).outbox("mqtt")


def test_a_full_disk_loses_no_row_and_no_reject(tmp_path, saved, bundle_path):
    namespace = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run(
        [*namespace, "mount", "-t", "tmpfs", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("needs a mount namespace")
    command = in_own_process(fill_the_disk, tmp_path, saved, bundle_path, before=namespace)
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("is_newer", "cause"), [(False, "not a database"), (True, "newer edgefsl")])
def test_a_file_that_cannot_be_opened_is_named_and_left_alone(open_log, folder, support, is_newer, cause):
    folder.mkdir()
    if is_newer:
        with closing(sqlite3.connect(folder / "log.sqlite")) as database:
            database.execute("PRAGMA user_version = 2")
    else:
        (folder / "log.sqlite").write_text("notes " * 100)
    (image := folder / f"event-{1:016x}.jpg").touch()
    content = (folder / "log.sqlite").read_bytes()
    keep(log := open_log(), [result(support)])
    log.close()
    assert cause in log.fault
    assert ((folder / "log.sqlite").read_bytes(), image.exists()) == (content, True)


def test_a_folder_that_is_deleted_is_made_again(log, support, folder):
    keep(log, [result(support)])
    shutil.rmtree(folder)
    kept = keep(log, [result(support, image=noise())])
    assert (with_images(log), log.fault) == (set(kept), None)


def test_rows_beyond_what_memory_holds_are_counted(open_log, support, folder, monkeypatch):
    monkeypatch.setattr(writer, "MAX_UNWRITTEN_ROWS", 3)
    folder.write_text("in the way")
    sent = keep(log := open_log(), [result(support) for _ in range(5)])
    folder.unlink()
    wait_until(lambda: not log.fault)
    assert ([entry.id for entry in log.find(**EVERY)], log.lost) == (sent[:1:-1], 2)


def test_no_room_at_all_keeps_nothing(open_log, support, folder):
    keep(log := open_log(0), [result(support, image=noise())])
    assert (log.find(**EVERY), log.fault, folder.exists()) == ([], None, False)


def test_the_data_folder_of_release_0_2_0_is_carried_over_whole(open_log, folder):
    """Release 0.2.0 made this folder from three uploads, and gave the JSON for GET /events/recent."""
    shutil.copytree(stored := HERE / "release-0.2.0.data", folder)
    answered = json.loads((HERE / "release-0.2.0.recent.json").read_text())
    open_log().close()
    log = open_log()
    entries = sorted(log.recent(), key=lambda entry: entry.certainty)
    assert [entry.record["verdict"] for entry in entries] == ["fail", "fail", "pass"]
    for entry, old in zip(entries, answered, strict=True):
        assert entry.nearest == old["nearest"]["id"]
        assert all(entry.record[field] == old[field] for field in old.keys() - {"nearest", "taught"})
        assert log.image(entry.id).content == (stored / f"event-{entry.id}.jpg").read_bytes()
        assert log.view(entry.id) == (stored / f"event-{entry.id}.view.jpg").read_bytes()
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}

    example = SimpleNamespace(id="6e9d685c2f2e83b0", label="broken")  # that 0.2.0 made of one of them
    log.send(serving(SimpleNamespace(examples=[example])))
    assert {entry.id: entry.taught for entry in log.recent()} == {
        old["id"]: old["taught"] for old in answered
    }


def test_the_data_folder_of_release_0_3_0_opens_whole(open_log, folder):
    """Release 0.3.0 made this folder from two uploads."""
    shutil.copytree(HERE / "release-0.3.0.data", folder)
    log = open_log()
    entries = sorted(log.recent(), key=lambda entry: entry.id)
    assert [(one.record["label"], one.record["verdict"]) for one in entries] == [
        ("good", "pass"),
        ("stain", "fail"),
    ]
    assert all(log.image(one.id).content == (folder / f"event-{one.id}.png").read_bytes() for one in entries)
