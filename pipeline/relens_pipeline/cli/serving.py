"""The commands that run a camera's model."""

import json
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from relens.store import DEFAULT_STORE
from relens_pipeline.cli.options import AsJson, CameraName, StorePath, VersionNumber
from relens_pipeline.cli.terminal import check_writable, session, show


def serve(
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs RELENS_API_KEY or --no-auth.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free port.")] = 8080,
    no_auth: Annotated[bool, Option("--no-auth", help="Serve other machines with no API key.")] = False,
    memory: Annotated[int, Option(min=1, metavar="MIB", help="For the loaded models.")] = 3072,
    queue: Annotated[int, Option(min=1, metavar="N", help="Images that may wait.")] = 128,
    batch: Annotated[int | None, Option(min=1, metavar="N", help="By default 8 on CUDA and 1 on a CPU.")] = None,
    store: StorePath = DEFAULT_STORE,
) -> None:
    """Serve every promoted camera over REST."""
    with session():
        from relens.progress import note
        from relens.store.store import Store
        from relens_serving.server import Server
        from relens_serving.service import Limits

        server = Server(
            Store(store), host, port, os.environ.get("RELENS_API_KEY"), no_auth, Limits(memory, queue, batch)
        )
        note(f"Listening on {server.url}; POST an image to /v1/cameras/CAMERA/detect.")
        server.run()


def predict(
    camera: CameraName,
    path: Annotated[str, Argument(metavar="PATH", help="Images, video, or a COCO file whose ids are kept.")],
    out: Annotated[Path, Option(metavar="FILE", help="The COCO file to write.")],
    min_score: Annotated[float | None, Option(min=0, max=1, metavar="S", help="By default, the model's own.")] = None,
    annotated: Annotated[
        Path | None, Option(metavar="PATH", help="A new folder for copies with the boxes drawn.")
    ] = None,
    version: VersionNumber = None,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Detect vehicles in images or video with a camera's model."""
    with session(as_json):
        from relens.errors import InputError
        from relens.inference import predict as inference
        from relens.store.registry import Camera
        from relens.store.store import Store

        check_writable(out)
        if out.resolve() == Path(path).resolve():
            raise InputError(f"--out would overwrite the input {path}.")
        found = inference.predict(Camera(Store(store), camera), path, min_score, version, annotated)
        out.write_text(json.dumps(found))
    result = found["info"] | {"images": len(found["images"]), "boxes": len(found["annotations"]), "out": out}
    lines = [f"Set aside {one['path']}: {one['reason']}" for one in result["skipped"]]
    show(result, as_json, [*lines, f"Wrote {result['boxes']} boxes in {result['images']} frames to {out}"])


def suggest(
    camera: CameraName,
    out: Annotated[Path, Option(metavar="PATH", help="A new folder for the frames and their boxes.")],
    count: Annotated[int, Option("--count", "-n", min=1, metavar="N", help="How many frames.")] = 50,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Write the reserved frames that are most worth labelling, with the model's boxes, for CVAT."""
    with session(as_json):
        from relens.evaluation import suggestions
        from relens.store.registry import Camera
        from relens.store.store import Store

        frames = suggestions.suggest(Camera(Store(store), camera), out, count)
    result = {"camera": camera, "frames": frames, "out": out, "annotations": out / suggestions.ANNOTATIONS}
    show(
        result,
        as_json,
        [f"Wrote {frames} model-labelled frames to {out}. Correct their boxes before you use them as a holdout."],
    )
