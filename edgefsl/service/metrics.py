"""Prometheus metrics: counters that the service adds to, and figures that are read when they are scraped."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from edgefsl._util.text import printable

if TYPE_CHECKING:
    from edgefsl.service.station import Station

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    def __init__(self, station: "Station") -> None:
        self._station = station
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("edgefsl_requests", "HTTP requests.", ["route", "code"], registry=registry)
        self.seconds = Histogram(
            "edgefsl_request_seconds", "Time to answer.", ["route"], buckets=SECONDS, registry=registry
        )
        self.predictions = Counter("edgefsl_predictions", "Images predicted.", ["status"], registry=registry)
        self.batches = Histogram(
            "edgefsl_batch_size", "Images a batch.", buckets=BATCH_SIZES, registry=registry
        )
        self.events = Counter("edgefsl_events", "Parts seen.", ["label", "status"], registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)  # type: ignore[arg-type]

    def collect(self) -> Iterator[Metric]:
        station = self._station
        support = station.teacher.support
        yield GaugeMetricFamily("edgefsl_classes", "Classes taught.", len(support.classes))
        yield GaugeMetricFamily("edgefsl_examples", "Examples taught.", len(support.examples))
        yield GaugeMetricFamily("edgefsl_waiting_images", "Images not yet run.", len(station.batcher.waiting))
        disk_bytes = station.history.disk_bytes + station.unlabelled.disk_bytes
        yield GaugeMetricFamily("edgefsl_kept_bytes", "Frames and uploads on disk.", disk_bytes)

        up = GaugeMetricFamily("edgefsl_camera_up", "0 while it fails /health.", labels=["camera"])
        skipped = CounterMetricFamily("edgefsl_dropped_frames", "Frames not looked at.", labels=["camera"])
        for feed, camera in zip(station.cameras.watcher.feeds, station.cameras.health().cameras, strict=True):
            up.add_metric([printable(feed.name)], camera.healthy)
            skipped.add_metric([printable(feed.name)], feed.dropped)
        yield from (up, skipped)

        sent = CounterMetricFamily("edgefsl_sent_events", "Events delivered.", labels=["receiver"])
        dropped = CounterMetricFamily("edgefsl_dropped_events", "Events given up.", labels=["receiver"])
        for delivery in station.deliveries:
            sent.add_metric([delivery.name], delivery.sent)
            dropped.add_metric([delivery.name], delivery.dropped)
        yield from (sent, dropped)
