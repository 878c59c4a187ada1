import io
import shutil
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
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
    assert loaded.predict(noise)[0].status == "unknown"
    with pytest.raises(InputError, match="only class"):
        loaded.predict(noise, reject=False)


def test_format_1_opens_whole(tmp_path):
    support = read_support(Path(__file__).with_name("format-1.classifier"))
    write_support(tmp_path / "again", support)
    for each in (support, read_support(tmp_path / "again")):
        assert (each.model.name, each.roi, each.window) == ("mobilenet-small", (1, 0, 3, 2), (0, 4095, 3000))
        assert [(one.label, one.decoded().pixels.max()) for one in each.examples] == [("a", 200), ("é", 3000)]
        assert np.array_equal(each.features.pooled, support.features.pooled)
        assert each.unlabelled.shape == (2, 1024)


def test_format_2_opens_whole_and_inspects_as_it_did(monkeypatch):
    monkeypatch.setattr("edgefsl.inference.patch_encoder.PatchEncoder.learn", None)  # the stored bank serves
    here = Path(__file__).parent
    with Classifier.load(
        here / "format-2.classifier", here.parent / "format-2.bundle.zip", backend="cpu"
    ) as classifier:
        settings = classifier.support.settings
        assert (settings.normal, settings.resolution, settings.false_rejects) == ("good", 128, 0.1)
        assert (classifier.roi, classifier.frame_size, settings.min_confidence) == (
            (4, 0, 40, 32),
            (48, 32),
            0.2,
        )
        assert classifier.threshold() == pytest.approx(0.000697, rel=0.01)  # from its calibration
        predictions = classifier.predict(classifier.examples)
    assert [prediction.label for prediction in predictions] == ["good", "good", "good", "scratch"]
    scratch = predictions[-1]
    assert (scratch.anomaly, scratch.box) == (pytest.approx(15400, rel=0.01), (9, 4, 25, 24))
    assert scratch.heatmap.mean() / scratch.heatmap.max() == pytest.approx(0.13, rel=0.01)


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
        assert merged.support.features.pooled == pytest.approx(first.support.features.pooled, abs=1e-5)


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


def test_a_bank_whose_arrays_do_not_match_is_refused(tmp_path):
    support = read_support(Path(__file__).with_name("format-2.classifier"))
    arrays = support.derived["references"].arrays
    write_support(
        tmp_path / "odd.fsl", support.with_derived("references", {**arrays, "basis": arrays["basis"][1:]})
    )
    with pytest.raises(InputError, match=r"odd\.fsl is damaged .*differ in size"):
        read_support(tmp_path / "odd.fsl")


def test_an_example_that_holds_more_than_it_declares_is_not_inflated(shared_file):
    Image.new("1", (9000, 9000)).save(png := io.BytesIO(), "PNG")
    support = read_support(shared_file)
    for suffix, content in (
        ("png", png.getvalue()),
        ("npy.z", zlib.compress(bytes(10**7))),
        ("npy.z", b"junk"),
    ):
        bomb = replace(support.examples[0], suffix=suffix, content=content)
        write_support(shared_file, support.updated([bomb]))
        with pytest.raises(ImageError, match=bomb.name), Classifier.load(shared_file) as classifier:
            classifier.example_image(bomb.id)
