"""Taking back one change, while later ones stay."""

import pytest

from edgefsl.support.merging import reverted


@pytest.fixture
def change(classifier):
    """Make a change, and return the function that undoes it."""

    def make(edit):
        before = classifier.support
        edit(classifier)
        after = classifier.support

        def undo():
            classifier.support = reverted(classifier.support, before, after)

        return undo

    return make


@pytest.mark.parametrize(
    "edit",
    [
        lambda it: it.remove("glass"),
        lambda it: it.rename("glass", "jars"),
        lambda it: it.move([one.id for one in it.support.of_class("glass")], "metal"),
        lambda it: it.configure(roi={"top": (0, 0, 99, 99)}, reject=True, expect={"glass": 1}),
        lambda it: it.adapt(it.examples),
    ],
)
def test_undo_gives_the_same_classifier_back(classifier, change, edit):
    before = classifier.support.digest
    undo = change(edit)
    assert classifier.support.digest != before
    undo()
    assert classifier.support.digest == before


def test_a_deleted_example_returns_to_its_class_under_the_new_name(classifier, change):
    classifier.configure(normal="glass")
    example = classifier.support.of_class("glass")[0]
    undo = change(lambda it: it.remove_example(example.id))
    classifier.rename("glass", "jars")
    classifier.rename("metal", "glass")
    undo()
    assert classifier.support.find(example.id).label == classifier.normal == "jars"


def test_a_deleted_defect_does_not_follow_its_classmates_into_the_normal_class(classifier, change):
    classifier.configure(normal="glass")
    first, *others = classifier.support.of_class("metal")
    undo = change(lambda it: it.remove_example(first.id))
    classifier.move([one.id for one in others], "glass")
    undo()
    assert classifier.support.find(first.id).label == "metal"


def test_a_role_returns_to_its_class_under_the_new_name(classifier, change):
    classifier.configure(normal="glass")
    undo = change(lambda it: it.configure(normal=None))
    classifier.rename("glass", "jars")
    undo()
    assert classifier.normal == "jars"


def test_deleted_good_examples_follow_the_role_of_their_emptied_class(classifier, change):
    classifier.configure(normal="glass")
    undo = change(lambda it: it.remove("glass"))
    classifier.rename("glass", "jars")
    undo()
    assert len(classifier.support.of_class("jars")) == 5 and "glass" not in classifier.classes
