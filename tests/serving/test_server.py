import contextlib
import threading

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from relens.errors import InputError
from relens.inference.predict import predict
from relens.store.folder import blob_key
from relens.store.registry import Camera
from relens_serving.server import Server
from relens_serving.uploads import MAX_BODY_BYTES

DETECT = "/v1/cameras/toll/detect"


@pytest.fixture
def camera(store, make_onnx):
    camera = Camera(store, "toll")
    for seed in range(2):
        camera.register(store.put_blob(make_onnx(seed)), "weights", "run", "auto")
    camera.promote(1, force=True)
    Camera(store, "unserved").register(store.put_blob(make_onnx(0)), "weights", "run", "auto")
    return camera


@contextlib.contextmanager
def serving(store, **options):
    server = Server(store, port=0, **options)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with httpx.Client(base_url=server.url, trust_env=False, timeout=30) as client:
            yield client
    finally:
        server.stop()
        thread.join()


@pytest.fixture
def client(camera):
    with serving(camera.store) as client:
        yield client


@pytest.fixture
def image(scenes):
    return scenes.sample.read_bytes()


@pytest.mark.parametrize("min_score", [None, 0.001])
def test_a_body_and_a_form_get_the_boxes_of_predict(client, camera, scenes, image, min_score):
    query = {"min_score": min_score} if min_score else {}
    reply = client.post(DETECT, params=query, content=image).json()
    assert client.post(DETECT, params=query, files={"image": image}).json() == reply
    assert [reply[field] for field in ("camera", "version", "width", "height")] == ["toll", 1, 256, 160]
    predicted = predict(camera, scenes.sample, min_score)["annotations"]
    assert len(predicted) > 0
    for served, box in zip(reply["detections"], predicted, strict=True):
        x, y, width, height = box["bbox"]
        assert (served["box"], served["score"]) == (pytest.approx([x, y, x + width, y + height]), box["score"])
    assert len({one["label"] for one in reply["detections"]}) == (2 if min_score else 1)


def test_promotion_and_rollback_apply_at_once(client, camera, image):
    camera.promote(2, force=True)
    assert client.post(DETECT, content=image).json()["version"] == 2
    assert client.post(DETECT, params={"version": 1}, content=image).json()["version"] == 1
    camera.roll_back()
    assert client.get("/v1/cameras").json() == {"cameras": [{"camera": "toll", "version": 1}]}


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        (DETECT, lambda image: b"", 400, "empty"),
        (DETECT, lambda image: b"hello", 400, "not a JPEG"),
        (DETECT, lambda image: image[:2000], 400, "cut off"),
        (DETECT, lambda image: bytes(MAX_BODY_BYTES + 1), 413, "32 MiB"),
        (DETECT, lambda image: iter([bytes(MAX_BODY_BYTES), b"x"]), 413, "32 MiB"),
        (f"{DETECT}?min_score=nan", bytes, 400, "min_score"),
        (f"{DETECT}?version=2", bytes, 404, "never been promoted"),
        (f"{DETECT}?version={'9' * 400}", bytes, 404, "no version"),
        ("/v1/cameras/other/detect", bytes, 404, "no camera 'other'"),
        ("/v1/cameras/unserved/detect", bytes, 404, "No model has been promoted"),
        ("/v1/cameras/%2e%2e/detect", bytes, 400, "camera name"),
    ],
)
def test_a_bad_request_gets_its_cause(client, image, path, body, status, cause):
    reply = client.post(path, content=body(image))
    assert reply.status_code == status
    assert cause in reply.json()["error"]


def test_a_form_without_the_image_gets_its_cause(client, image):
    assert '"image"' in client.post(DETECT, files={"photo": image}).json()["error"]


def test_a_damaged_model_is_not_served(client, camera, image):
    camera.store.write(blob_key(camera.version().checksum), b"damaged")
    assert client.post(DETECT, content=image).status_code == 500


def test_metrics_count_what_happened_under_bounded_labels(client, image):
    boxes = client.post(DETECT, params={"min_score": 0.001}, content=image).json()["detections"]
    client.post("/v1/cameras/stranger/detect", content=image)
    client.get("/stranger")
    text = client.get("/metrics").text
    samples = {
        (one.name, *one.labels.values()): one.value
        for family in text_string_to_metric_families(text)
        for one in family.samples
    }
    assert samples["relens_requests_total", "/v1/cameras/{camera}/detect", "200"] == 1
    assert samples["relens_requests_total", "/v1/cameras/{camera}/detect", "404"] == 1
    assert samples["relens_detections_total", "toll", 'bus "x"'] == sum(box["label"] != "car" for box in boxes)
    assert samples["relens_detect_seconds_count", "toll"] == samples["relens_served_version", "toll"] == 1
    assert "stranger" not in text


def test_a_key_is_needed_when_one_is_set(camera, image):
    with serving(camera.store, api_key="secret") as client:
        assert client.get("/metrics").status_code == 401
        assert client.post(DETECT, content=image, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert client.post(DETECT, content=image, headers={"Authorization": "Bearer secret"}).status_code == 200


def test_another_address_needs_a_key(store, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *arguments, **options: pytest.fail("It tried to listen."))
    with pytest.raises(InputError, match="RELENS_API_KEY"):
        Server(store, "0.0.0.0", 0)
