"""The log at a million rows: opening it, adding to it, and the queries of the page and of quality control."""

import random
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import click

from edgefsl import Classifier
from edgefsl.station.log import Log, Query
from edgefsl.station.log.rows import LogRow, ReviewData
from edgefsl.station.log.store import Store
from edgefsl.station.results import Result, new_id

COOKIES = Path(__file__).parents[2] / "examples" / "cookies"
MAX_BYTES = 10**10
RECIPES = 10
ANSWERS = [("pass", "good", "ok")] * 95 + [("fail", "broken", "ok"), ("fail", None, "unknown")] * 2
ANSWERS += [("fault", "good", "review")]


def fill(folder: Path, part: Result, rows: int) -> None:
    """One part a second until now, each with a serial. The recipe changes every eight hours."""
    record, choose = part.to_dict(), random.Random(0).choice

    def row(number: int) -> LogRow:
        fields = dict(zip(("verdict", "label", "status"), choose(ANSWERS), strict=True))
        fields |= {"id": new_id(), "serial": f"SN{number:08}", "recipe": str(number // 28_800 % RECIPES)}
        return LogRow.of(
            record | fields, part.time - timedelta(seconds=rows - number), ReviewData("0" * 16, 0.05), []
        )

    with closing(Store(folder, MAX_BYTES)) as store:
        for start in range(0, rows, 10_000):
            store.write(map(row, range(start, min(start + 10_000, rows))))


def show(name: str, work: Callable[[], object]) -> None:
    times = []
    for _ in range(7):
        wall, processor = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    wall, processor = (1000 * statistics.median(column) for column in zip(*times, strict=True))
    print(f"{name:44} {wall:7.1f} ms, {processor:7.1f} ms of processor", flush=True)


@click.command(help=__doc__)
@click.option("--rows", default=1_000_000)
@click.option("--model", default="mobilenet")
def main(rows: int, model: str) -> None:
    with Classifier.from_folder(COOKIES / "support", model, backend="cpu", normal="good") as classifier:
        [prediction] = classifier.predict([COOKIES / "query" / "good1.jpg"])
        fields = {"digest": classifier.prepare().digest, "support": classifier.support}
    part = Result(type="trigger", prediction=prediction, source="0", camera=0, **fields)
    now = datetime.now(timezone.utc)
    shift, day = Query(since=now - timedelta(hours=8)), now - timedelta(seconds=rows // 2)
    with tempfile.TemporaryDirectory() as scratch:
        fill(folder := Path(scratch), part, rows)
        show("opening", lambda: Log(folder, MAX_BYTES).close())
        with closing(Log(folder, MAX_BYTES)) as log:
            print(f"{rows:,} rows take {log.disk_bytes / 1e6:.0f} MB")
            show("a row, until it is on disk", lambda: (log.send(replace(part, id=new_id())), log.flush()))
            middle = log.find(Query(until=day), limit=1)[0].id
            pages = {
                "the newest": Query(),
                "the latest rejects": Query(verdict=["fail", "fault"]),
                "one label of one recipe": Query(label=["broken"], recipe=["3"]),
                "one day": Query(since=day - timedelta(days=1), until=day),
                "one serial": Query(serial=[f"SN{rows // 3:08}"]),
                "no match": Query(verdict=["pass"], label=["broken"]),
            }
            for name, query in pages.items():
                show(f"a page of 100: {name}", lambda query=query: log.find(query))
            show("a page of 100: halfway down", lambda: log.find(Query(), before=middle))
            show("counts of a shift", lambda: log.counts(shift))
            show("yield of a shift, in 48 periods", lambda: log.periods(shift, 600))
            show("counts of every row", lambda: log.counts(Query()))


if __name__ == "__main__":
    main()
