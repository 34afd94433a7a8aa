"""A real TorchServe on loopback."""

import contextlib
import os
import re
import sys
from pathlib import Path

from servers import eventually, free_port, get, program, running


@contextlib.contextmanager
def torchserve(archive, settings, **environment):
    """Its inference URL. `settings` is the text of a config, whose ports become free ones."""
    folder, ports = archive.parent, [free_port() for _ in range(5)]
    settings = re.sub(r":808([012])", lambda found: f":{ports[int(found[1])]}", settings)
    more = f"grpc_inference_port={ports[3]}\ngrpc_management_port={ports[4]}\n"
    (folder / "test.properties").write_text(settings + more)
    (folder / "tmp").mkdir(exist_ok=True)
    program("java")
    command = [
        program("torchserve"),
        "--start",
        "--foreground",
        "--ncs",
        "--disable-token-auth",
        "--model-store",
        folder,
    ]
    command += ["--models", archive.name, "--ts-config", "test.properties"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "TEMP": str(folder / "tmp"), "TMPDIR": str(folder / "tmp")} | environment
    with running(command, folder / "torchserve.log", cwd=folder, env=environment) as process:

        def ready():
            reply = get(f"http://127.0.0.1:{ports[1]}/models")
            models = reply.json()["models"] if reply.is_success else []
            about = [get(f"{reply.url}/{one['modelName']}").json()[0] for one in models]
            return about and about[0]["workers"] and all(one["status"] == "READY" for one in about[0]["workers"])

        eventually(ready, 180)
        yield f"http://127.0.0.1:{ports[0]}", process
