"""The server's Prometheus metrics. Labels take only names from the store and routes from the app."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from relens.store.folder import Store
from relens.store.registry import served_versions


class Metrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("relens_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram("relens_detect_seconds", "Time to decode and detect.", ["camera"], registry=registry)
        self.detections = Counter("relens_detections", "Boxes returned.", ["camera", "label"], registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        served = GaugeMetricFamily("relens_served_version", "The version that is served.", labels=["camera"])
        for camera, version in served_versions(self._store).items():
            served.add_metric([camera], version.number)
        yield served
