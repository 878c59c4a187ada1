"""Prometheus metrics: counters that the service adds to, and figures that are read when they are scraped."""

from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edgefsl._util.text import printable
from edgefsl.prediction import Prediction
from edgefsl.station.log import Log
from edgefsl.station.results import GapNotice, Message, Result
from edgefsl.station.sinks.delivery import Delivery
from edgefsl.station.station import Station

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    """A sink that counts."""

    def __init__(self, station: Station, log: Log, deliveries: Sequence[Delivery]) -> None:
        self._station, self._log, self._deliveries = station, log, deliveries
        self._registry = registry = CollectorRegistry()
        self.requests = Counter("edgefsl_requests", "HTTP requests.", ["route", "code"], registry=registry)
        self.seconds = Histogram(
            "edgefsl_request_seconds", "Time to answer.", ["route"], buckets=SECONDS, registry=registry
        )
        self._predictions = Counter("edgefsl_predictions", "Images predicted.", ["status"], registry=registry)
        self._batches = Histogram(
            "edgefsl_batch_size", "Images a batch.", buckets=BATCH_SIZES, registry=registry
        )
        self._events = Counter("edgefsl_events", "Parts seen.", ["label", "status"], registry=registry)
        self._verdicts = Counter(
            "edgefsl_verdicts", "Verdicts given.", ["type", "verdict"], registry=registry
        )
        self._gaps = Counter("edgefsl_gaps", "Gaps in which a part could slip by.", registry=registry)
        self._kept = Gauge("edgefsl_kept_bytes", "The log and uploads on disk.", registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)  # type: ignore[arg-type]

    def send(self, message: Message) -> None:
        if isinstance(message, GapNotice):
            self._gaps.inc()
        elif isinstance(message, Result):
            prediction = message.prediction
            if message.type == "part":
                self._events.labels(printable(prediction.label or ""), prediction.status).inc()
            if prediction.verdict:
                self._verdicts.labels(message.type, prediction.verdict).inc()

    def close(self) -> None:
        """Nothing waits."""

    def count_batch(self, predictions: Sequence[Prediction]) -> None:
        self._batches.observe(len(predictions))
        for prediction in predictions:
            self._predictions.labels(prediction.status).inc()

    def text(self, upload_bytes: int) -> bytes:
        """Every metric in Prometheus's text format, given what the unlabelled uploads take on disk."""
        self._kept.set(self._log.disk_bytes + upload_bytes)
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        station = self._station
        support = station.fitted.support
        yield GaugeMetricFamily("edgefsl_ready", "1 while verdicts count.", station.readiness.ready)
        yield GaugeMetricFamily("edgefsl_classes", "Classes taught.", len(support.classes))
        yield GaugeMetricFamily("edgefsl_examples", "Examples taught.", len(support.examples))
        yield GaugeMetricFamily("edgefsl_waiting_images", "Images not yet run.", station.waiting)
        yield GaugeMetricFamily("edgefsl_log_up", "0 while its disk fails or is full.", not self._log.fault)
        yield CounterMetricFamily("edgefsl_unlogged_events", "Events that the disk lost.", self._log.lost)

        up = GaugeMetricFamily("edgefsl_camera_up", "0 while it fails /health.", labels=["camera"])
        skipped = CounterMetricFamily("edgefsl_dropped_frames", "Frames not looked at.", labels=["camera"])
        for camera in station.cameras:
            up.add_metric([printable(camera.name)], camera.healthy)
            skipped.add_metric([printable(camera.name)], camera.dropped)
        yield from (up, skipped)

        sent = CounterMetricFamily("edgefsl_sent_events", "Events delivered.", labels=["receiver"])
        dropped = CounterMetricFamily("edgefsl_dropped_events", "Events given up.", labels=["receiver"])
        waiting = GaugeMetricFamily(
            "edgefsl_waiting_events", "Events not yet delivered.", labels=["receiver"]
        )
        for delivery in self._deliveries:
            sent.add_metric([delivery.name], delivery.sent)
            dropped.add_metric([delivery.name], delivery.dropped)
            waiting.add_metric([delivery.name], len(delivery.outbox))
        yield from (sent, dropped, waiting)
