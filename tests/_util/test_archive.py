import io
import json
import multiprocessing
import pickle
import struct
import tracemalloc
import zipfile
import zlib
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl import Classifier
from edgefsl._util.archive import Archive, Format, array_bytes, inflate, parse_array, write_archive
from edgefsl.errors import EdgeFSLError, InputError

FORMAT = Format("classifier", 1, InputError, "copy it again")
HEADER = json.dumps({"format": "edgefsl classifier", "format_version": 1})
MEGABYTE = 2**20
MEMBERS = {str(index): bytes([index]) * 100_000 for index in range(20)}


@pytest.fixture
def path(tmp_path):
    write_archive(path := tmp_path / "file.fsl", FORMAT, {}, MEMBERS)
    return path


@contextmanager
def within_memory(limit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


def zipped(path, members, compression):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in ({"manifest.json": HEADER} | members).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
@pytest.mark.parametrize("name", ["manifest.json", "member"])
@pytest.mark.parametrize("claimed_size", [None, 100])
def test_a_zip_bomb_is_refused_unread(tmp_path, compression, name, claimed_size):
    path = zipped(tmp_path / "bomb.fsl", {name: bytes(8 * MEGABYTE)}, compression)
    if claimed_size:
        true, false = (struct.pack("<I", size) for size in (8 * MEGABYTE, claimed_size))
        path.write_bytes(path.read_bytes().replace(true, false))
    with within_memory(MEGABYTE), pytest.raises(InputError, match=r"bomb\.fsl is damaged"):
        Archive(path, FORMAT).read(name)


def test_members_that_share_their_bytes_are_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "bomb.fsl", "w") as archive:
        archive.writestr("manifest.json", HEADER)
        archive.writestr("0", bytes(MEGABYTE))
        for index in range(1, 100):
            archive.filelist.append(twin := pickle.loads(pickle.dumps(archive.getinfo("0"))))
            twin.filename = str(index)
    with pytest.raises(InputError, match="would unpack to"):
        Archive(path, FORMAT)


def test_a_file_that_was_zipped_again_opens(tmp_path):
    path = zipped(tmp_path / "file.fsl", {"a": b"abc" * 99}, zipfile.ZIP_DEFLATED)
    assert Archive(path, FORMAT).read("a") == b"abc" * 99


@pytest.mark.parametrize(
    ("packed", "message"),
    [
        (zlib.compress(bytes(8 * MEGABYTE)), "more than 1,000 bytes"),
        (zlib.compress(b"abc")[:-2], "cut short"),
        (b"junk", "malformed"),
    ],
    ids=["bomb", "cut", "junk"],
)
def test_a_bad_inner_stream_is_refused_in_little_memory(packed, message):
    with within_memory(MEGABYTE), pytest.raises(ValueError, match=message):
        inflate(packed, 1000)


@pytest.mark.parametrize(
    ("dtype", "shape"), [("<f4", (2**40,)), ("|S0", (2**40,)), ("|V999999999", (1,)), ("|O", (1,))]
)
def test_an_array_cannot_claim_more_than_it_holds(dtype, shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
    with pytest.raises(ValueError, match="that it claims"):
        parse_array(stream.getvalue() + bytes(8))


@given(place=st.integers(0, 127), byte=st.sampled_from(b"\0\xff([{'-9,"), fortran=st.booleans())
def test_an_array_round_trips_and_damage_is_a_value_error(place, byte, fortran):
    array = np.arange(6, dtype=np.float32).reshape((2, 3), order="F" if fortran else "C")
    content = bytearray(array_bytes(array))
    assert np.array_equal(parse_array(bytes(content)), array)
    content[place] = byte
    with suppress(ValueError):
        assert parse_array(bytes(content)).size == array.size


def test_a_file_is_rewritten_from_its_own_members_in_little_memory(path):
    archive = Archive(path, FORMAT)
    with within_memory(MEGABYTE // 2):
        write_archive(path, FORMAT, {}, ((f"new {name}", archive.member(name)) for name in MEMBERS))
    assert Archive(path, FORMAT).read("new 7") == archive.read("7") == MEMBERS["7"]


def test_forked_processes_read_at_once(path):
    archive = Archive(path, FORMAT)

    def read_all():
        assert all(archive.read(name) == MEMBERS[name] for _ in range(50) for name in MEMBERS)

    workers = [multiprocessing.get_context("fork").Process(target=read_all) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]


def test_an_archive_pickles_as_its_path_and_a_member_as_its_bytes(path):
    archive = Archive(path, FORMAT)
    pickled = pickle.dumps(archive)
    assert pickle.loads(pickled).read("3") == MEMBERS["3"]
    write_archive(path, FORMAT, {}, {"3": b"other"})
    assert pickle.loads(pickle.dumps(archive.member("3"))) == MEMBERS["3"]
    with pytest.raises(InputError, match="has changed since it was opened"):
        pickle.loads(pickled)


def test_an_intact_file_of_another_kind_is_named(tmp_path, saved, bundle_path):
    (onnx := tmp_path / "own.onnx").write_bytes(b"\x08\x07\x12\x07pytorch")
    for attempt, message in [
        (lambda: Classifier(onnx), "is an ONNX model, not a bundle: .* `edgefsl export"),
        (lambda: Classifier(saved), "is a saved classifier, not a bundle: pass it as --support"),
        (lambda: Classifier.load(bundle_path), "is a bundle, not a saved classifier: pass it as --model"),
    ]:
        with pytest.raises(EdgeFSLError, match=message):
            attempt()
