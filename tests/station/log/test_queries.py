from collections import Counter
from contextlib import closing
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from results import START, result, serving

from edgefsl.errors import InputError
from edgefsl.station.log import Log, Query
from edgefsl.station.results import Readiness

VERDICTS = st.sampled_from(["pass", "fail", "fault", None])
LABELS = st.sampled_from(["glass", "metal", "'; --", "\udcff", None])
RECIPES = st.sampled_from(["a", "b", None])
SERIALS = st.sampled_from(["1", "%", "", None])
MINUTES = st.integers(0, 9)
TIMES = st.none() | MINUTES.map(lambda minute: START + timedelta(minutes=minute))
PARTS = st.fixed_dictionaries(
    {"verdict": VERDICTS, "label": LABELS, "minute": MINUTES, "recipe": RECIPES, "serial": SERIALS}
)
QUERIES = st.builds(
    Query,
    since=TIMES,
    until=TIMES,
    verdict=st.sets(VERDICTS),
    label=st.sets(LABELS),
    recipe=st.sets(RECIPES),
    serial=st.sets(SERIALS.filter(lambda serial: serial is not None)),
)


def matches(part, query):
    fields = part.to_dict()
    return (
        all(
            fields[name] in (getattr(query, name) or [fields[name]])
            for name in ("verdict", "label", "recipe")
        )
        and (not query.serial or part.serial in query.serial)
        and (query.since or START) <= part.time < (query.until or START + timedelta(days=1))
    )


def by_class(log, **filters):
    totals = Counter()
    for row in log.counts(Query(**filters)):
        totals[row.current_class] += row.count
    return totals


@given(st.lists(PARTS, min_size=20, max_size=40), st.lists(QUERIES, min_size=5, max_size=10))
def test_pages_and_counts_hold_exactly_the_matches(support, tmp_path_factory, fields, queries):
    parts = [result(support, **one) for one in fields]
    with closing(Log(tmp_path_factory.mktemp("log"), 10**8)) as log:
        for message in Readiness(), *parts:
            log.send(message)
        for query in Query(), *queries:
            expected = sorted(
                (p for p in parts if matches(p, query)), key=lambda p: (p.time, p.id), reverse=True
            )
            found = []
            while page := log.find(query, found[-1].id if found else None, limit=7):
                found += page
            assert [entry.record for entry in found] == [part.to_dict() for part in expected]
            assert by_class(log, **vars(query)) == Counter(part.prediction.label for part in expected)


def test_counts_follow_a_rename_a_merge_and_their_undo(log, classifier):
    before = classifier.support
    for label in "glass", "glass", "metal", None:
        log.send(result(before, "fail", label))
    log.send(result(before, "fail", "glass", recipe="another"))
    classifier.rename("glass", "bottle")
    classifier.rename("metal", "glass")  # an old name now means another class
    log.send(serving(classifier.support))
    log.send(result(classifier.support, "fail", "glass"))
    assert by_class(log, recipe=[None]) == {"bottle": 2, "glass": 2, None: 1}
    assert by_class(log, recipe=["another"]) == {"glass": 1}
    assert [entry.record["label"] for entry in log.find(Query(classes=["bottle"]))] == ["glass", "glass"]

    for example in classifier.support.of_class("glass"):
        classifier.move(example.id, "bottle")
    log.send(serving(classifier.support))
    assert by_class(log, recipe=[None]) == {"bottle": 4, None: 1}
    log.send(serving(before))
    assert by_class(log, recipe=[None]) == {"glass": 2, "metal": 2, None: 1}


def test_a_taught_result_counts_in_its_examples_class_while_that_exists(log, support):
    parts = [result(support, "fail", None) for _ in range(3)]
    for message in serving(support), *parts:
        log.send(message)
    example = support.of_class("metal")[0]
    log.mark_taught(parts[0].id, example.id)
    assert by_class(log) == {"metal": 1, None: 2}
    [entry] = log.find(Query(classes=["metal"]))
    assert (entry.taught, entry.record) == ("metal", parts[0].to_dict())
    assert log.entry(parts[0].id) == entry
    log.send(serving(support.without([example])))
    assert by_class(log) == {None: 3}


def test_periods_cover_the_shift_with_empty_ones_too(log, support):
    for verdict, minute in ("pass", -1), ("pass", 0), ("fail", 9), ("fault", 20), (None, 24), ("pass", 25):
        log.send(result(support, verdict, minute=minute))
    periods = log.periods(Query(since=START, until=START + timedelta(minutes=25)), 600)
    assert [(period.start - START).seconds for period in periods] == [0, 600, 1200]
    assert [list(period.verdicts.values()) for period in periods] == [[1, 1, 0, 0], [0] * 4, [0, 0, 1, 1]]
    with pytest.raises(InputError, match="raise `step`"):
        log.periods(Query(since=START, until=START + timedelta(days=1)), 1)


def test_notices_are_kept_but_are_no_results(log, support):
    log.send(notice := Readiness(("the lens is covered",)))
    log.send(result(support, type="frame"))
    assert log.find(Query()) == []
    assert [entry.record for entry in log.find(Query(type=()))] == [notice.to_dict()]
