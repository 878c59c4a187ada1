import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgefsl import Classifier
from edgefsl.errors import InputError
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
    with pytest.raises(InputError, match="roi 10,10,200,200"):
        Classifier.load(tmp_path / "a.fsl", roi=(0, 0, 9, 9))


def test_format_1_opens_whole(tmp_path):
    support = read_support(Path(__file__).with_name("format-1.classifier"))
    write_support(tmp_path / "again", support)
    for each in (support, read_support(tmp_path / "again")):
        assert (each.model.name, each.roi, each.levels) == ("mobilenet-small", (1, 0, 3, 2), (0, 4095, 3000))
        assert [(one.label, one.decoded().samples.max()) for one in each.examples] == [
            ("a", 200),
            ("é", 3000),
        ]
        assert each.head.probabilities(each.features).argmax(axis=1).tolist() == [0, 1]
        assert each.adaptation.unlabelled.shape == (2, 1024)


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
    by_name = [
        it.support.features[np.argsort([one.name for one in it.support.examples])] for it in (again, fresh)
    ]
    assert np.sum(by_name[0] * by_name[1], axis=1).min() > 0.97
    assert not np.allclose(again.support.features, read_support(saved).features, atol=0.01)


def test_a_bundle_that_moved_with_the_file_is_found(altered_bundle, queries, tmp_path):
    classifier = Classifier(altered_bundle(weights="f" * 64))
    classifier.add("a", queries[0])
    classifier.save(tmp_path / "a.fsl")
    (device := tmp_path / "device").mkdir()
    for name in ("a.fsl", "altered.bundle"):
        shutil.move(tmp_path / name, device)
    assert Classifier.load(device / "a.fsl").encoder.bundle.path == device / "altered.bundle"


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
    assert len(result.support.adaptation.head.bias) == 4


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
        last = archive.infolist()[-1]
    content = bytearray(shared_file.read_bytes())
    content[last.header_offset + 200] ^= 1
    for damaged in (content, content[:5000], b""):
        shared_file.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged or is not a classifier"):
            Classifier.load(shared_file)
