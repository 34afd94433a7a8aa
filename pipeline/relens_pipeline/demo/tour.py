"""`relens demo`: generate scenes, adapt to them, and post one frame to a real server."""

import http.client
import threading
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from relens.config import load_config
from relens.data.drawing import drawn
from relens.data.pictures import decode
from relens.data.records import Box
from relens.progress import note
from relens.steps.outcome import Outcome
from relens.store.store import Store
from relens_pipeline.demo.scenes import WIDTH, write_scenes
from relens_pipeline.parameters import require_pipeline_extra
from relens_pipeline.runs import adapt
from relens_serving.routes import Detections
from relens_serving.server import Server

CAMERA = "demo-fog"
SETTINGS = [
    f"model.size={WIDTH}",
    "model.width=48",
    "source={steps: 200, batch: 12, crop: 128}",
    "train={steps: 250, batch: 12, crop: 128}",
    "labeller.model=null",  # It knows photographs, and these are drawings. The teacher labels them instead.
]
_ZOOM = 3


class DemoOutcome(Outcome):
    scenes: str = "generated"
    detections: int | None = None
    picture: Path | None = None


def run_demo(folder: Path, store: str | Path, settings: Sequence[str] = ()) -> DemoOutcome:
    require_pipeline_extra()
    config = load_config("cpu", settings=[*SETTINGS, *settings])
    note(f"Generating road scenes in {folder}: a clear source with labels, and a foggy camera without.")
    scenes = write_scenes(folder)
    outcome = DemoOutcome(**dict(adapt(CAMERA, scenes.source, scenes.footage, scenes.holdout, config, store)))
    if outcome.version and outcome.state not in ("refused", "held"):
        reply = _post(Store(store), scenes.sample.read_bytes())
        outcome.detections, outcome.picture = len(reply.detections), folder / "detections.png"
        _drawn(scenes.sample.read_bytes(), reply).save(outcome.picture)
    return outcome


def _post(store: Store, image: bytes) -> Detections:
    server = Server(store, port=0)
    thread = threading.Thread(target=server.run)
    thread.start()
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    try:
        connection.request("POST", f"/v1/cameras/{CAMERA}/detect", image)
        return Detections.model_validate_json(connection.getresponse().read())
    finally:
        connection.close()
        server.stop()
        thread.join()


def _drawn(frame: bytes, reply: Detections) -> Image.Image:
    boxes = [Box(one.box, one.label, score=one.score) for one in reply.detections]
    return drawn(decode(frame, _ZOOM * WIDTH), boxes, sorted({box.label for box in boxes}))
