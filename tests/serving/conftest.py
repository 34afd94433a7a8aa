import pytest
from servers import serving

from relens.store.registry import Camera, Version


@pytest.fixture
def add_camera(make_onnx):
    """Gives a camera two versions, and serves the first."""

    def add(store, name="toll", **card):
        camera = Camera(store, name)
        for seed in range(2):
            camera.register(Version(checksum=store.put_blob(make_onnx(seed, **card)), weights=""))
        camera.promote(1, force=True)
        return camera

    return add


@pytest.fixture
def camera(store, add_camera):
    camera = add_camera(store)
    Camera(store, "unserved").register(camera.version(1))
    return camera


@pytest.fixture
def client(camera):
    with serving(camera.store) as client:
        yield client


@pytest.fixture
def image(scenes):
    return scenes.sample.read_bytes()
