"""Real servers on loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import pytest

from relens_serving.server import Server

ROOT = Path(__file__).parents[2]


def program(name):
    folders = [ROOT / ".tools/bin", Path(sys.executable).parent, os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or pytest.skip(f"no {name}; run make servers")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(check, seconds=60):
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(httpx.TransportError):
            if value := check():
                return value
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.1)


def get(url, **options):
    return httpx.get(url, trust_env=False, **options)


@contextlib.contextmanager
def running(command, log, **options):
    """The process, and whatever it starts, end with the block."""
    with Path(log).open("ab") as out:
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=out, start_new_session=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Minio:
    """It can be stopped, and started again with its data."""

    def __init__(self, folder):
        self._folder, self._port, self._stack = folder, free_port(), contextlib.ExitStack()
        self.url = f"http://127.0.0.1:{self._port}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "test-access-id",
            "AWS_SECRET_ACCESS_KEY": "test-secret-key",
        }
        (folder / "data/relens").mkdir(parents=True)  # A bucket.

    def start(self):
        settings = {"MINIO_ROOT_USER": "test-access-id", "MINIO_ROOT_PASSWORD": "test-secret-key"}
        settings |= dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
        command = [program("minio"), "server", "--address", f"127.0.0.1:{self._port}", self._folder / "data"]
        environment = os.environ | settings | {"HOME": str(self._folder)}
        self._stack.enter_context(running(command, self._folder / "log", env=environment))
        eventually(lambda: get(f"{self.url}/minio/health/cluster").status_code == 200)
        return self

    def stop(self):
        self._stack.close()


@contextlib.contextmanager
def serving(store, **options):
    """A client of relens's server."""
    server = Server(store, port=0, **options)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client:
            yield client
    finally:
        server.stop()
        thread.join()


@contextlib.contextmanager
def browser_page():
    """A page in Chromium. Any error in its scripts fails the test."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=program("chromium")).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors
