"""What a classifier does follows from its examples and settings alone."""

import copy

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from parts import RESOLUTION, plate, scratched, stained

from edgefsl import Classifier
from edgefsl.inference.fitting import ends_inspection

TAUGHT = [
    *(("good", plate(seed)) for seed in range(5)),
    ("stain", stained(30)),
    ("scratch", scratched(31)),
]
QUERIES = [plate(50), scratched(50), stained(50)]
SETTINGS = [
    {"reject": True},
    {"normal": "good", "roi": (8, 8, 224, 144)},
    {"normal": "good", "grid": (2, 1), "reject": True},
]
DETOURS = ["none", "predict", "prepare", "reload", "mislabel", "extra", "rename"]


def answers(classifier):
    return [one.to_dict() for one in classifier.predict(QUERIES)]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        for name in "label", "status", "verdict", "box", "count":
            assert one[name] == other[name]
        for name in "confidence", "anomaly", "novelty", "probabilities":
            assert (one[name] or 0) == pytest.approx(other[name] or 0, rel=2e-3, abs=2e-3)


@pytest.fixture(scope="module")
def at_once(encoder):
    def taught(chosen):
        classifier = Classifier(encoder, resolution=128, **chosen)
        for label in dict(TAUGHT):
            classifier.add(label, [image for name, image in TAUGHT if name == label])
        return answers(classifier)

    return list(map(taught, SETTINGS))


@settings(max_examples=9, phases=[Phase.generate])  # shrinking would take minutes
@given(
    order=st.permutations(range(len(TAUGHT) + 1)),
    detours=st.lists(st.sampled_from(DETOURS), min_size=len(TAUGHT) + 1, max_size=len(TAUGHT) + 1),
    chosen=st.integers(0, len(SETTINGS) - 1),
)
def test_any_order_of_the_same_changes_gives_the_same_answers(
    encoder, at_once, tmp_path_factory, order, detours, chosen
):
    classifier, path = Classifier(encoder, resolution=128), tmp_path_factory.mktemp("order") / "a.fsl"
    for step, detour in zip(order, detours, strict=True):
        if step == len(TAUGHT):
            classifier.configure(**SETTINGS[chosen])
            continue
        label, image = TAUGHT[step]
        [example] = classifier.add("wrong" if detour == "mislabel" else label, image)
        if detour == "predict" and not classifier.prepare().obstacle:
            classifier.predict(QUERIES[0], reject=True)
        elif detour in ("prepare", "mislabel"):
            classifier.prepare()
        elif detour == "reload":
            classifier.save(path)
            classifier = Classifier.load(path, encoder)
        elif detour == "extra":
            classifier.remove_example(classifier.add(label, plate(99))[0].id)
        elif detour == "rename":
            classifier.rename(label, "other")
            classifier.rename("other", label)
        classifier.move(example.id, label)
    assert_same(answers(classifier), at_once[chosen])


@pytest.mark.parametrize(("first", "second"), [("good", "bad"), ("bad", "good")])
def test_a_second_class_ends_a_lone_classs_inspection_whatever_was_done_before(encoder, first, second):
    classifier = Classifier(encoder, reject=True, resolution=RESOLUTION)
    classifier.add(first, map(plate, range(2)))
    assert classifier.predict(plate(50))[0].anomaly and classifier.normal == first
    before = classifier.support
    classifier.add(second, stained(30))
    assert classifier.normal is None and classifier.predict(plate(50))[0].verdict is None
    assert ends_inspection(before, classifier.support)
    assert ends_inspection(before, classifier.support.renamed(first, "renamed"))
    classifier.configure(normal=first)
    assert not ends_inspection(before, classifier.support)


def test_a_draft_leaves_the_original_and_its_fit_alone(classifier, queries):
    fitted, draft = classifier.prepare(), copy.copy(classifier)
    draft.add("new", queries[0])
    assert draft.predict(queries[0])[0].label == "new"
    assert classifier.prepare() is fitted and fitted.predict(queries[0])[0].label == "cardboard"


def test_no_property_runs_the_network(encoder, monkeypatch):
    classifier = Classifier(encoder, normal="good", resolution=RESOLUTION)
    classifier.add("good", plate(0))
    classifier.support = classifier.support.with_settings(
        classifier.support.settings.changed(roi=(0, 0, 99, 99))
    )
    monkeypatch.setattr(encoder, "backend", None)
    assert (classifier.classes, classifier.normal, classifier.roi) == (["good"], "good", (0, 0, 99, 99))
    assert len(classifier.support.examples) == 1


def test_an_image_is_decoded_once(encoder, tmp_path, monkeypatch):
    from edgefsl.images import sources

    classifier = Classifier(
        encoder, normal="good", reject=True, idle="empty", find=False, resolution=RESOLUTION
    )
    classifier.add("good", map(plate, range(2)))
    classifier.add("empty", stained(1))
    classifier.prepare()
    plate(50).save(tmp_path / "query.png")
    decoded, decode = [], sources.decode
    monkeypatch.setattr(sources, "decode", lambda *given: decoded.append(given) or decode(*given))
    assert classifier.predict(tmp_path / "query.png")[0].anomaly
    assert len(decoded) == 1


def test_an_empty_classifier_can_be_fitted_and_says_why_it_cannot_predict(encoder):
    fitted = Classifier(encoder, normal="good", reject=True).prepare()
    fitted.activate()
    assert "no examples" in fitted.obstacle and not fitted.calibrated
