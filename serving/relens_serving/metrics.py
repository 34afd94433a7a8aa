"""The server's own Prometheus metrics. Labels take only names from the store and routes from the app."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("relens_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram(
            "relens_request_seconds",
            "From an upload's end to its reply.",
            ["camera"],
            registry=registry,
            buckets=_SECONDS,
        )
        self.stages = Histogram(
            "relens_stage_seconds", "Time in each stage of a request.", ["stage"], registry=registry, buckets=_SECONDS
        )
        self.batch = Histogram(
            "relens_batch_images", "Images run at once.", registry=registry, buckets=[1, 2, 4, 8, 16]
        )
        self.queue = Gauge("relens_queue_images", "Images waiting.", registry=registry)
        self.evictions = Counter("relens_evictions", "Models dropped from memory for room.", registry=registry)
        self.detections = Counter("relens_detections", "Boxes returned.", ["camera", "label"], registry=registry)
        self.stale = Gauge(
            "relens_model_stale", "1 if the promoted version cannot load.", ["camera"], registry=registry
        )
