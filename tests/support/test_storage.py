import io
import shutil
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from parts import RESOLUTION, plate
from PIL import Image

from edgefsl import Classifier
from edgefsl.bundle import cached_path
from edgefsl.errors import ImageError, InputError
from edgefsl.support.storage import read_support, write_support


def answers(classifier, queries):
    return [(one.probabilities, one.novelty) for one in classifier.predict(queries)]


@pytest.fixture
def shared_file(saved, tmp_path):
    return Path(shutil.copy(saved, tmp_path))


@pytest.mark.parametrize("adapted", [False, True])
def test_a_saved_classifier_answers_the_same_without_its_folder(
    support_copy, encoder, queries, tmp_path, adapted
):
    classifier = Classifier.from_folder(support_copy, encoder, roi=(10, 10, 200, 200))
    classifier.add("a/b\udce9", queries[0])
    classifier.adapt(queries if adapted else [])
    classifier.save(tmp_path / "a.fsl")
    shutil.rmtree(support_copy)
    with Classifier.load(tmp_path / "a.fsl") as loaded:
        assert answers(loaded, queries) == answers(classifier, queries)


def test_settings_are_saved(classifier, encoder, tmp_path):
    for label in classifier.classes[1:]:
        classifier.remove(label)
    classifier.configure(reject=True)
    classifier.save(tmp_path / "a.fsl")
    loaded = Classifier.load(tmp_path / "a.fsl", encoder)
    noise = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    assert loaded.predict(noise)[0].label is None
    with pytest.raises(InputError, match="only class"):
        loaded.predict(noise, reject=False)


def test_no_example_is_decoded_to_classify_add_or_save(shared_file, encoder, queries, monkeypatch):
    monkeypatch.setattr("edgefsl.support.example.unpack", None)
    classifier = Classifier.load(shared_file, encoder)
    classifier.add("new", queries[0])
    assert classifier.predict(queries, reject=True)[0].label == "new"
    classifier.save(shared_file)


def test_saving_never_runs_the_network_even_to_merge_another_roi(shared_file, encoder, queries, monkeypatch):
    first, second = Classifier.load(shared_file, encoder), Classifier.load(shared_file, encoder)
    first.set_roi((10, 10, 200, 200))
    first.configure(reject=True)
    second.add("new", queries[0])
    with monkeypatch.context() as patch:
        patch.setattr(encoder.backend, "embed", None)
        first.save(shared_file)
        second.save(shared_file)
    first.add("new", queries[0])
    for merged in second, Classifier.load(shared_file, encoder):
        assert (merged.roi, merged.support.settings.reject) == ((10, 10, 200, 200), True)
        assert merged.prepare().support.features.pooled == pytest.approx(
            first.support.features.pooled, abs=1e-5
        )


def test_another_precision_is_accepted(saved, classifier, queries):
    with Classifier.load(saved, precision="fp16") as half:
        expected = [one.confidence for one in classifier.predict(queries, alone=True)]
        assert [one.confidence for one in half.predict(queries, alone=True)] == pytest.approx(
            expected, abs=0.05
        )


def test_another_model_never_mixes_but_can_start_from_the_stored_examples(saved, altered_bundle, examples):
    stored = read_support(saved).model.preprocessing
    other = altered_bundle(
        weights="f" * 64, preprocessing=type(stored)(**vars(stored) | {"shorter_side": 256})
    )
    with pytest.raises(InputError, match=r"weights ffffffff.*enroll it afresh"):
        Classifier.load(saved, other)
    again, fresh = (
        Classifier.load(saved, other, reenroll=True),
        Classifier.from_folder(examples / "support", other),
    )
    assert again.support.features.pooled == pytest.approx(fresh.support.features.pooled, abs=1e-5)
    assert not np.allclose(again.support.features.pooled, read_support(saved).features.pooled, atol=0.01)


@pytest.mark.parametrize(("from_cache", "name"), [(False, "altered.bundle"), (True, "any name.bundle")])
def test_a_bundle_beside_the_file_is_found(altered_bundle, queries, tmp_path, from_cache, name):
    bundle = altered_bundle(weights="f" * 64, name="own")
    if from_cache:
        cached_path("own").parent.mkdir(exist_ok=True)
        bundle = shutil.move(bundle, cached_path("own"))
    classifier = Classifier(bundle)
    classifier.add("a", queries[0])
    classifier.save(tmp_path / "device/a.fsl")
    shutil.move(bundle, tmp_path / "device" / name)
    shutil.move(altered_bundle(name="own"), tmp_path / "device/a stale one.bundle")
    assert Classifier.load(tmp_path / "device/a.fsl").encoder.bundle.path == tmp_path / "device" / name


def test_two_writers_keep_each_others_changes(shared_file, encoder, queries):
    first, second = Classifier.load(shared_file, encoder), Classifier.load(shared_file, encoder)
    first.add("first", queries[0])
    first.remove("glass")
    first.adapt(queries)
    second.add("second", queries[1])
    second.remove("metal")
    for writer in (first, second, first):
        writer.save(shared_file)
    result = Classifier.load(shared_file, encoder)
    assert result.classes == first.classes == ["cardboard", "first", "paper", "second"]
    assert len(result.support.unlabelled) == len(queries)


def test_writers_that_disagree_leave_the_file_as_it_was(shared_file, encoder, queries):
    first, second = Classifier.load(shared_file, encoder), Classifier.load(shared_file, encoder)
    first.add("first", queries[0])
    second.add("second", queries[0])
    first.save(shared_file)
    with pytest.raises(InputError, match="same image"):
        second.save(shared_file)
    assert "first" in read_support(shared_file).classes


def test_hundreds_of_classes(encoder, tmp_path):
    patterns = np.random.default_rng(0).integers(0, 256, (242, 3, 3, 3), np.uint8)
    for index, pattern in enumerate(patterns):
        (tmp_path / f"many/{index:03}").mkdir(parents=True)
        Image.fromarray(pattern).save(tmp_path / f"many/{index:03}/a.png")
    Classifier.from_folder(tmp_path / "many", encoder).save(tmp_path / "many.fsl")
    predictions = Classifier.load(tmp_path / "many.fsl", encoder).predict(patterns[::40])
    assert [one.label for one in predictions] == [f"{index:03}" for index in range(0, 242, 40)]


def test_a_damaged_file_is_refused(shared_file):
    with zipfile.ZipFile(shared_file) as archive:
        features = archive.getinfo("features.npy")
    content = bytearray(shared_file.read_bytes())
    content[features.header_offset + 200] ^= 1
    for damaged in (content, content[:5000]):
        shared_file.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            Classifier.load(shared_file)


def test_a_damaged_bank_is_learnt_again(encoder, tmp_path):
    classifier = Classifier(encoder, normal="good", resolution=RESOLUTION)
    classifier.add("good", map(plate, range(2)))
    support = classifier.prepare().support
    cut = {
        name: one._replace(arrays=dict(list(one.arrays.items())[1:])) for name, one in support.derived.items()
    }
    write_support(tmp_path / "odd.fsl", support.with_derived(cut))
    assert Classifier.load(tmp_path / "odd.fsl", encoder).threshold() == classifier.threshold()


def test_an_example_that_holds_more_than_it_declares_is_not_inflated(shared_file):
    Image.new("1", (9000, 9000)).save(png := io.BytesIO(), "PNG")
    support = read_support(shared_file)
    for suffix, content in (
        ("png", png.getvalue()),
        ("npy.z", zlib.compress(bytes(10**7))),
        ("npy.z", b"junk"),
    ):
        bomb = replace(support.examples[0], suffix=suffix, content=content)
        write_support(shared_file, support.updated({support.examples[0]: bomb}))
        with pytest.raises(ImageError, match=bomb.name), Classifier.load(shared_file) as classifier:
            classifier.example_image(bomb.id)
