from edgefsl import Classifier


def test_a_broken_cookie_that_is_no_outlier_does_not_teach_its_crack(shared_data, caplog):
    good, broken = (
        sorted((shared_data / "inspection/cookies" / name).iterdir()) for name in ("good", "defect")
    )
    with Classifier(normal="good", backend="cpu") as classifier:
        classifier.add("good", good[:10])
        clean = [one.verdict for one in classifier.predict(broken[20:])].count("pass")
        classifier.add("good", broken[3])
        assert [one.verdict for one in classifier.predict(broken[20:])].count("pass") <= clean + 1
    assert broken[3].name in caplog.text
