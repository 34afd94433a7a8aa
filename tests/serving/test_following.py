"""The server while the store changes or fails, and while it is overloaded."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import Minio, eventually, serving

from relens.errors import InputError
from relens.inference.runtime import ExportedModel
from relens.store.store import Store, blob_key
from relens_serving.catalogue import Catalogue, Served
from relens_serving.metrics import Metrics
from relens_serving.service import Limits
from relens_serving.workers import Workers

DETECT, QUICK = "/v1/cameras/toll/detect", Limits(poll_seconds=0.02)


def version_of(client, image):
    return client.post(DETECT, content=image).json()["version"]


def test_twenty_promotions_under_load_lose_no_request_and_mix_no_versions(camera, image):
    done = threading.Event()

    def load(client):
        replies = set()
        while not done.is_set():
            replies.add(client.post(DETECT, content=image).raise_for_status().text)
        return replies

    with serving(camera.store, limits=QUICK) as client, ThreadPoolExecutor(3) as pool:
        loads = [pool.submit(load, client) for _ in range(3)]
        try:
            for number in [2, 1] * 10:
                camera.promote(number, force=True)
                eventually(lambda number=number: version_of(client, image) == number)
        finally:
            done.set()
        alone = [client.post(DETECT, params={"version": number}, content=image) for number in (1, 2)]
    assert alone[0].json()["detections"] != alone[1].json()["detections"]
    assert set().union(*(one.result() for one in loads)) == {one.text for one in alone}


def test_a_rollback_and_a_new_camera_are_picked_up(camera, add_camera, image):
    camera.promote(2, force=True)
    with serving(camera.store, limits=QUICK) as client:
        camera.roll_back(), add_camera(camera.store, "new")
        eventually(lambda: version_of(client, image) == 1 and len(client.get("/v1/cameras").json()["cameras"]) == 2)
        eventually(lambda: 'relens_pinned{camera="toll"} 1' in client.get("/metrics").text)


def test_a_damaged_version_leaves_the_loaded_one_serving(camera, image):
    key, whole = blob_key(camera.version(2).checksum), camera.store.blob(camera.version(2).checksum)
    with serving(camera.store, limits=QUICK) as client:
        assert version_of(client, image) == 1
        camera.store.write(key, b"damaged")
        camera.store.put("served/toll.json", camera.service().model_copy(update={"stack": [1, 2]}))
        eventually(lambda: 'relens_model_stale{camera="toll"} 1' in client.get("/metrics").text)
        assert version_of(client, image) == 1
        camera.store.write(key, whole)
        eventually(lambda: version_of(client, image) == 2)


def test_loaded_models_keep_serving_while_minio_is_down(add_camera, image, tmp_path, monkeypatch):
    minio = Minio(tmp_path).start()
    try:
        for name, value in minio.environment.items():
            monkeypatch.setenv(name, value)
        with serving(add_camera(Store("s3://relens/store", create=True)).store, limits=QUICK) as client:
            assert version_of(client, image) == 1
            minio.stop()
            other = client.post("/v1/cameras/other/detect", content=image)
            assert (other.status_code, other.headers["retry-after"]) == (503, "1")
            eventually(lambda: "relens_store_up 0" in client.get("/metrics").text)
            assert version_of(client, image) == 1
    finally:
        minio.stop()


def test_the_models_used_longest_ago_are_dropped_for_room(store, add_camera):
    for name in "abc":
        add_camera(store, name)
    metrics = Metrics()
    catalogue = Catalogue(store, metrics, 2 * Catalogue(store, Metrics(), 1).fetch("a").bytes)
    for name in "abac":
        catalogue.fetch(name)
    assert [one.camera for one in catalogue.loaded()] == ["a", "c"]
    assert metrics.registry.get_sample_value("relens_evictions_total") == 1
    gc.collect()
    assert sum(isinstance(one, Served) and one.camera == "b" for one in gc.get_objects()) == 0


def test_a_full_queue_turns_requests_away(camera, image, monkeypatch):
    release, infer = threading.Event(), ExportedModel.infer
    monkeypatch.setattr(ExportedModel, "infer", lambda *given: release.wait(60) and infer(*given))
    monkeypatch.setattr("relens_serving.workers.cores", lambda: 2)
    with serving(camera.store, limits=Limits(queue=2)) as client, ThreadPoolExecutor(8) as pool:
        sent = [pool.submit(client.post, DETECT, content=image) for _ in range(8)]
        refused = eventually(lambda: [one.result() for one in sent if one.done()])[0]
        release.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1") and "waiting" in refused.json()["error"]
    assert {one.result().status_code for one in sent} == {200, 503}


def test_waiting_images_go_as_one_batch_and_a_bad_one_fails_alone(camera, image):
    metrics = Metrics()
    workers, served = Workers(metrics, limit=9, batch=8), Catalogue(camera.store, metrics, 1).fetch("toll")
    futures = [workers.submit(served, body, None) for body in (image, b"text", image, image)]
    workers.start()
    with pytest.raises(InputError, match="not a JPEG"):
        futures.pop(1).result()
    batched, lone = [one.result() for one in futures], workers.submit(served, image, None).result()
    workers.close()
    assert [metrics.registry.get_sample_value(f"relens_batch_images_{name}") for name in ("count", "sum")] == [2, 4]
    assert all(one.boxes[0].score == pytest.approx(lone.boxes[0].score, abs=1e-5) for one in batched)
