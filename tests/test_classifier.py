import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw

from edgefsl import Classifier, solve
from edgefsl.errors import BundleError, ImageError, InputError


def rows(predictions):
    return np.array([list(prediction.probabilities.values()) for prediction in predictions])


@pytest.mark.parametrize(
    "options",
    [{}, {"alone": True}, {"prior": "uniform"}, {"solver": "prototype"}, {"solver": "cosine", "augment": 1}],
)
def test_the_examples_are_mostly_labelled_right(classifier, queries, options):
    predictions = classifier.predict(queries, **options)
    assert [prediction.path for prediction in predictions] == [str(path) for path in queries]
    assert sum(path.name.startswith(one.label) for path, one in zip(queries, predictions, strict=True)) >= 8
    for prediction in predictions:
        assert list(prediction.probabilities) == classifier.classes
        assert sum(prediction.probabilities.values()) == pytest.approx(1, abs=1e-5)
        assert prediction.probabilities[prediction.label] == prediction.confidence


def test_it_agrees_with_the_encoder_and_solve(classifier, encoder, examples, queries):
    support = sorted((examples / "support").glob("*/*"))
    paper = {"prior": "uniform", "iterations": 150}
    expected = solve(
        encoder.embed(support), [p.parent.name for p in support], encoder.embed(queries), **paper
    )
    assert rows(classifier.predict(queries, **paper)) == pytest.approx(expected, abs=1e-3)


def test_order_does_not_matter(classifier, queries):
    assert rows(classifier.predict(queries[::-1]))[::-1] == pytest.approx(
        rows(classifier.predict(queries)), abs=1e-3
    )


def test_alone_means_alone(classifier, queries):
    singly = [classifier.predict(path)[0] for path in queries]
    assert rows(classifier.predict(queries, alone=True)) == pytest.approx(rows(singly), abs=1e-4)


def test_an_example_is_its_own_nearest(classifier):
    example = classifier.examples[7]
    assert classifier.predict(example.name)[0].nearest is example


def test_unreadable_queries_raise_or_get_their_own_row(classifier, queries):
    mixed = [queries[0], "missing.jpg", np.zeros((3, 9, 9), np.uint8), queries[1]]
    with pytest.raises(ImageError, match=r"missing\.jpg"):
        classifier.predict(mixed)
    first, missing, array, last = classifier.predict(mixed, keep_going=True)
    assert (missing.status, missing.label, array.path) == ("error", None, "image 2")
    assert rows([first, last]) == pytest.approx(rows(classifier.predict(queries[:2])), abs=1e-5)


def test_good_parts_alone_need_reject(encoder, examples, queries):
    classifier = Classifier(encoder)
    classifier.add("unknown", examples / "support/metal")
    with pytest.raises(InputError, match=r"only class.*--reject"):
        classifier.predict(queries)
    noise = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    known, unlike = classifier.predict([examples / "query/metal302.jpg", noise], reject=True, alone=True)
    assert (known.label, known.verdict, unlike.label) == ("unknown", "pass", None)
    assert unlike.novelty > known.novelty


def test_doubtful_answers_are_marked_for_review(classifier, queries):
    middle = float(np.median([prediction.confidence for prediction in classifier.predict(queries)]))
    marked = classifier.predict(queries, min_confidence=middle)
    assert [one.status for one in marked] == ["review" if one.confidence < middle else "ok" for one in marked]


def test_a_roi_finds_a_scratch_that_the_whole_frame_hides(encoder, photo):
    random = np.random.default_rng(0)
    scene = photo.resize((1940, 1100))

    def frame(scratched):
        x, y = random.integers(0, 20, 2).tolist()
        image = scene.crop((x, y, x + 1920, y + 1080))
        if scratched:
            ImageDraw.Draw(image).line((900 + y, 500, 900 + y, 560), fill="white", width=3)
        return image

    classifier = Classifier(encoder, roi=(820, 440, 180, 180))
    classifier.add("good", [frame(False) for _ in range(5)])
    classifier.add("scratch", [frame(True) for _ in range(5)])
    labels = [one.label for one in classifier.predict([frame(index % 2) for index in range(12)])]
    assert labels == ["good", "scratch"] * 6


def test_adapting_changes_later_single_answers_and_follows_new_classes(classifier, queries, photo):
    before = rows(classifier.predict(queries, alone=True))
    classifier.adapt(queries)
    adapted = rows(classifier.predict(queries))
    assert np.abs(adapted - before).max() > 0.01
    assert rows(classifier.predict(queries[3])) == pytest.approx(adapted[3:4], abs=1e-4)
    classifier.add("blank", Image.new("RGB", (50, 50)))
    assert classifier.predict(Image.new("RGB", (50, 50), (2, 2, 2)))[0].label == "blank"
    classifier.remove("blank")
    assert rows(classifier.predict(queries)) == pytest.approx(adapted, abs=1e-4)
    classifier.adapt([])
    assert rows(classifier.predict(queries, alone=True)) == pytest.approx(before, abs=1e-5)


def test_adding_and_removing_leaves_the_rest_untouched(classifier, queries):
    features = classifier.support.features.pooled
    classifier.add("zinc", [queries[0], queries[0], queries[1]])
    assert np.array_equal(classifier.support.features.pooled[:-2], features)
    classifier.remove_example(queries[0].name)
    [left] = classifier.support.of_class("zinc")
    classifier.remove_example(left.id)
    assert np.array_equal(classifier.support.features.pooled, features)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda it: it.move([it.examples[0].id, "x.jpg"], "new"), "no example is x.jpg"),
        (lambda it: it.set_roi((0, 0, 900, 900)), "outside its 240×320"),
        (lambda it: it.set_roi((0, 0, 90, 90), (64, 48)), "outside its 64×48"),
        (lambda it: it.configure(min_confidence=2), "min_confidence"),
        (lambda it: it.add("new", [Image.new("L", (4, 4)), "gone.jpg"]), "gone.jpg: .*replace or remove"),
        (lambda it: it.configure(norml="glass"), "no setting named norml"),
        (lambda it: it.configure(grid=(0, 2)), "a column and a row"),
        (lambda it: it.configure(grid=(100, 100)), "256 regions"),
        (lambda it: it.configure(roi={"a/b": (0, 0, 9, 9)}), "no /"),
        (lambda it: it.configure(ignore=(0, 0, 9, 9)), "each area to ignore must be four"),
        (lambda it: it.configure(roi=(0, 0, 9, 9), frame_size=5), "frame_size must be"),
        (lambda it: it.configure(expect=-1), "whole number from 0"),
        (lambda it: it.rename("glass", "Metal"), "metal already"),
        (lambda it: it.add("new", []), "no images"),
        (lambda it: it.add(3, "a.jpg"), "label must be a string"),
        (lambda it: it.remove("wood"), "no class named wood"),
        (lambda it: it.remove_example("x.jpg"), "no example is x.jpg"),
        (lambda it: it.predict([], min_confidence=float("nan")), "min_confidence"),
        (lambda it: it.predict([], augment=2), "cosine"),
        (lambda it: it.predict(7), "not int"),
    ],
)
def test_a_refused_call_changes_nothing(classifier, change, message):
    before = classifier.support
    with pytest.raises(InputError, match=message):
        change(classifier)
    assert classifier.support is before


def test_adding_an_enrolled_image_to_another_class_moves_it(classifier, monkeypatch):
    first, second = classifier.examples[:2]
    monkeypatch.setattr(classifier.encoder.backend, "embed", None)
    [moved] = classifier.add("glass", first.name)
    classifier.move(second.id, "box")
    assert (moved.id, moved.label, classifier.support.find(second.id).label) == (first.id, "glass", "box")
    assert len(classifier.examples) == 20


def test_a_label_in_another_case_is_the_same_class(classifier, queries, tmp_path):
    for label, path in zip(["Glass", "a", "A"], queries, strict=False):
        classifier.add(label, path)
    (tmp_path / "METAL").mkdir()
    shutil.copy(queries[5], tmp_path / "METAL")
    classifier.add_folder(tmp_path)
    assert classifier.classes == ["A", "a", "cardboard", "glass", "metal", "paper"]


def test_images_can_be_read_and_embedded_ahead_of_predicting(classifier, queries):
    expected = rows(classifier.predict(queries, alone=True))
    ready = [classifier.read(path) for path in queries]
    encoding = classifier.encode([*ready, b"junk"], keep_going=True)
    *good, bad = classifier.predict(encoding, alone=True)
    assert (rows(good), bad.status) == (pytest.approx(expected, abs=1e-5), "error")
    classifier.set_roi((0, 0, 99, 99))
    cropped = rows(classifier.predict(queries))
    assert np.array_equal(rows(classifier.predict(ready)), cropped)
    assert np.array_equal(rows(classifier.predict(encoding)[:-1]), cropped)
    with pytest.raises(ImageError, match="limits are 1 and 1,000"):
        classifier.read(queries[0], max_pixels=1000)


def test_an_image_that_is_read_ahead_outlives_its_buffer(classifier, queries):
    buffer, ready = np.empty((64, 64, 3), np.uint8), []
    for path in queries[:4]:
        buffer[:] = Image.open(path).resize((64, 64))
        ready.append(classifier.read(buffer))
    assert len(classifier.add("new", ready)) == 4


def test_two_writers_spell_a_new_class_alike(saved, encoder, queries, tmp_path):
    path = shutil.copy(saved, tmp_path)
    first, second = (Classifier.load(path, encoder) for _ in range(2))
    for writer, label, image in (first, "Cans", queries[0]), (second, "cans", queries[1]):
        writer.add(label, image)
        writer.save(path)
    merged = Classifier.load(path, encoder)
    assert len(merged.classes) == 5 and len(merged.support.of_class("cans")) == 2


def test_a_prediction_turns_into_json(classifier, queries):
    [prediction] = classifier.predict(queries[0])
    record = json.loads(prediction.to_json())
    assert record == prediction.to_dict()
    assert (record["label"], list(record["probabilities"])) == ("cardboard", classifier.classes)


def test_a_classifier_pickles_without_its_file(saved, queries, tmp_path):
    with Classifier.load(shutil.copy(saved, tmp_path)) as classifier:
        pickled, expected = pickle.dumps(classifier), rows(classifier.predict(queries))
    (tmp_path / saved.name).unlink()
    with pickle.loads(pickled) as copy:
        assert np.array_equal(rows(copy.predict(queries)), expected)
        assert copy.example_image(copy.examples[0].id).size == (240, 320)


def test_forked_workers_share_a_classifier(saved, queries):
    program = f"""
import multiprocessing
from edgefsl import Classifier
classifier, paths = Classifier.load({str(saved)!r}), {[str(path) for path in queries]!r} * 2
def label(path):
    classifier.example_image(classifier.examples[0].id)
    return classifier.predict(path)[0].label
for _ in range(2):  # the second time, the parent has run the network
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(label, paths).get(120) == list(map(label, paths))
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_lossless_copy_in_another_class_is_the_same_image(support_copy, encoder):
    original = next((support_copy / "glass").iterdir())
    with Image.open(original) as image:
        image.save(support_copy / "metal/copy.png")
    with pytest.raises(InputError, match=rf"copy\.png.*{original.name}"):
        Classifier.from_folder(support_copy, encoder)


def test_file_names_do_not_matter(classifier, support_copy, encoder, queries):
    for index, path in enumerate(sorted(support_copy.glob("*/*"))):
        shutil.move(path, path.with_name(f"{99 - index}.jpg"))
    renamed = Classifier.from_folder(support_copy, encoder)
    assert np.array_equal(rows(renamed.predict(queries)), rows(classifier.predict(queries)))


def test_random_weights_are_refused(altered_bundle):
    with pytest.raises(BundleError, match="timing only"):
        Classifier(altered_bundle(trained=False))


def test_threads_can_predict_and_add_at_once(classifier, queries):
    def work(path):
        classifier.add(path.stem, path)
        return classifier.predict(path)[0].nearest.label

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, queries)) == [path.stem for path in queries]
    assert len(classifier.classes) == 4 + len(queries)


def test_a_thread_may_go_on_after_the_main_one_ends(saved, examples):
    program = f"""
import threading
from edgefsl import Classifier
def work():
    threading.main_thread().join()
    print(len(classifier.predict({str(examples / "query")!r})))
classifier = Classifier.load({str(saved)!r})
threading.Thread(target=work).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "12\n"
