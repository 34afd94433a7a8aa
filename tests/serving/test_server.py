import base64
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import tritonclient.http as triton
from media import encoded
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from servers import browser_page, eventually, free_port, get, program, running, serving

from relens.errors import InputError
from relens.inference.predict import predict
from relens_serving.server import Server
from relens_serving.uploads import MAX_BODY_BYTES

DETECT = "/v1/cameras/toll/detect"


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


@pytest.mark.parametrize(
    ("mode", "kind", "orientation"),
    [
        ("L", "PNG", 1),
        ("RGBA", "PNG", 1),
        ("CMYK", "TIFF", 1),
        ("I;16", "PNG", 1),
        ("RGB", "WEBP", 1),
        ("RGB", "PNG", 6),
    ],
)
def test_every_form_of_an_image_gets_the_same_boxes(client, scenes, mode, kind, orientation):
    grey, exif = Image.open(scenes.sample).convert("L"), Image.Exif()
    exif[0x0112] = orientation
    other = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257) if mode == "I;16" else grey.convert(mode)
    other = encoded(other.rotate(90, expand=True) if orientation == 6 else other, kind, lossless=True, exif=exif)
    expected = client.post(DETECT, content=encoded(grey.convert("RGB"), "PNG")).json()
    assert expected["detections"] and client.post(DETECT, content=other).json() == expected


def test_a_frame_with_no_vehicle_gets_an_empty_list(client, image):
    assert client.post(DETECT, params={"min_score": 0.9}, content=image).json()["detections"] == []


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        (DETECT, lambda image: b"", 400, "empty"),
        (DETECT, lambda image: b"hello", 400, "not a JPEG"),
        (DETECT, lambda image: image[:2000], 400, "cut off"),
        (DETECT, lambda image: bytes(MAX_BODY_BYTES + 1), 413, "32 MiB"),
        (DETECT, lambda image: iter([bytes(MAX_BODY_BYTES), b"x"]), 413, "32 MiB"),
        (DETECT, lambda image: encoded(Image.new("1", (9000, 8000)), "PNG"), 413, "9000×8000"),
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
    assert samples["relens_request_seconds_count", "toll"] == samples["relens_served_version", "toll"] == 1
    assert "stranger" not in text


def test_a_key_is_needed_when_one_is_set(camera, image):
    with serving(camera.store, api_key="secret") as client:
        assert {client.get(path).status_code for path in ("/metrics", "/v1/cameras", "/v2/models/toll")} == {401}
        assert client.get("/v2/health/ready").json() == {"ready": True}
        assert client.post(DETECT, content=image, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert client.post(DETECT, content=image, headers={"Authorization": "Bearer secret"}).status_code == 200


def test_another_address_needs_a_key(store, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *arguments, **options: pytest.fail("It tried to listen."))
    with pytest.raises(InputError, match="RELENS_API_KEY"):
        Server(store, "0.0.0.0", 0)


def test_tritonclient_gets_the_same_detections(client, image):
    expected = client.post(DETECT, content=image).json()["detections"]
    with triton.InferenceServerClient(client.base_url.netloc.decode()) as theirs:
        assert theirs.is_server_live() and theirs.is_model_ready("toll", "1") and not theirs.is_model_ready("unserved")
        (about,) = theirs.get_model_metadata("toll")["inputs"]
        tensor = triton.InferInput(about["name"], about["shape"], about["datatype"])
        result = theirs.infer("toll", [tensor.set_data_from_numpy(np.array([image], dtype=object))])
        with pytest.raises(triton.InferenceServerException, match="not a JPEG"):
            theirs.infer("toll", [tensor.set_data_from_numpy(np.array([b"text"], dtype=object))])
    np.testing.assert_allclose(result.as_numpy("boxes"), [one["box"] for one in expected], rtol=1e-6)
    assert result.as_numpy("labels").tolist() == [one["label"] for one in expected]

    inputs = [about | {"data": [base64.b64encode(image).decode()]}]
    (scores,) = client.post("/v2/models/toll/infer", json={"inputs": inputs, "outputs": [{"name": "scores"}]}).json()[
        "outputs"
    ]
    assert scores["data"] == [one["score"] for one in expected]


def test_schemathesis_finds_no_server_error(client, tmp_path):
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.camera" = "toll"\n')
    options = "--checks", "not_a_server_error", "--max-examples", "15", "--seed", "0", "--phases", "coverage,fuzzing"
    command = [program("schemathesis"), "run", f"{client.base_url}/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert 'route="/v2/models/{camera}/infer",status="400"' in client.get("/metrics").text


def test_the_page_draws_boxes_and_keeps_names_as_text(store, add_camera, scenes):
    add_camera(store, classes=("<img src=x onerror=fail()>", "bus"))
    with serving(store, api_key="secret") as client, browser_page() as page:
        page.goto(str(client.base_url))
        page.get_by_label("API key").fill("secret")
        page.keyboard.press("Tab")
        page.get_by_label("Camera").select_option("toll")
        page.get_by_label("Image").set_input_files(scenes.sample)
        assert "<img src=x" in page.get_by_text("Version 1: ").inner_text()
        pixels = page.evaluate("Array.from(view.getContext('2d').getImageData(0, 0, view.width, view.height).data)")
        assert (np.reshape(pixels, (160, 256, 4)) == (0x56, 0xB4, 0xE9, 255)).all(axis=2).any()
        page.get_by_label("Image").set_input_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"text"})
        page.get_by_text("not a JPEG").wait_for()


def test_sigterm_lets_a_request_finish_and_nothing_heavy_or_talkative_is_loaded(camera, image, tmp_path):
    port, absent = free_port(), ("torch", "onnxruntime", "openvino_telemetry")
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); from relens_pipeline.cli import main; main()"
    with running(
        [sys.executable, "-c", code, "serve", "--port", port, "--store", camera.store.location], tmp_path / "log"
    ) as server:
        eventually(lambda: get(f"http://127.0.0.1:{port}/v2/models/toll/ready").is_success)
        with socket.create_connection(("127.0.0.1", port)) as upload:
            headers = f"Host: x\r\nContent-Length: {len(image)}\r\nExpect: 100-continue"
            upload.sendall(f"POST {DETECT} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            assert b"100 Continue" in upload.recv(99)
            server.send_signal(signal.SIGTERM)
            with pytest.raises(subprocess.TimeoutExpired):
                server.wait(1)
            upload.sendall(image)
            assert b"200 OK" in upload.recv(99)
        server.wait(30)


def test_openvino_loads_without_its_telemetry(camera):
    code = "from relens.inference.engines import _core; _core(); import sys; print(*sys.modules)"
    assert "telemetry" not in subprocess.check_output([sys.executable, "-c", code], text=True)
