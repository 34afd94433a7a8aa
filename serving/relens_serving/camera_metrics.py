"""Each camera's state as Prometheus gauges, read from the catalogue at each scrape."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from relens_serving.catalogue import Catalogue

_FROM_STATUS = {
    "created": ("relens_model_created_timestamp_seconds", "When the promoted version was made."),
    "newest_footage": ("relens_newest_footage_timestamp_seconds", "The newest footage that a run has found."),
    "updated": ("relens_run_timestamp_seconds", "When a run last started or ended."),
    "failures": ("relens_run_failures", "Runs that have failed in a row."),
    "refusals": ("relens_run_refusals", "Candidates that have been refused in a row."),
    "pinned": ("relens_pinned", "1 after a rollback, until the camera is unpinned."),
}


class CameraMetrics(Collector):
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def collect(self) -> Iterator[GaugeMetricFamily]:
        catalogue, loaded = self._catalogue, self._catalogue.loaded()
        numbers, statuses = {name: one.number for name, one in catalogue.versions.items()}, catalogue.statuses
        drift = {one.camera: one.drift.score() for one in loaded if numbers.get(one.camera) == one.version}
        yield GaugeMetricFamily("relens_store_up", "1 if the store answers.", catalogue.store_up)
        yield GaugeMetricFamily("relens_loaded_models", "Models in memory.", len(loaded))
        yield _by_camera("relens_served_version", "The version that is served.", numbers)
        yield _by_camera("relens_drift_score", "The share of recent frames unlike those adapted on.", drift)
        for field, (name, meaning) in _FROM_STATUS.items():
            yield _by_camera(name, meaning, {camera: getattr(one, field) for camera, one in statuses.items()})
        verdicts = GaugeMetricFamily("relens_last_verdict", "1 for the last verdict.", labels=["camera", "verdict"])
        for camera, status in statuses.items():
            if status.verdict:
                verdicts.add_metric([camera, status.verdict], 1)
        yield verdicts


def _by_camera(name: str, meaning: str, values: Mapping[str, float | datetime | None]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, meaning, labels=["camera"])
    for camera, value in values.items():
        if value is not None:
            gauge.add_metric([camera], value.timestamp() if isinstance(value, datetime) else value)
    return gauge
