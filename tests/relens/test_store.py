"""The folder and the bucket, by the same tests, and what each does when its storage fails."""

import errno
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import Minio

from relens.errors import InputError, StoreError
from relens.store import leases
from relens.store.registry import Camera, Version
from relens.store.status import Status, record_status, status_key
from relens.store.store import Store


@pytest.fixture(autouse=True)
def quick_leases(monkeypatch):
    monkeypatch.setattr(leases, "BEAT_SECONDS", 0.05)
    monkeypatch.setattr(leases, "DEAD_SECONDS", 2)


def test_keys_are_written_read_listed_and_deleted(any_store):
    for key in "a/b/é +%.json", "a/c.json", "ab/d.json":
        any_store.write(key, key.encode())
    assert any_store.names("a") == ["b/é +%", "c"]
    assert any_store.read("a/b/é +%.json") == any_store.path("a/b/é +%.json").read_bytes() == "a/b/é +%.json".encode()
    before = dict(any_store.listing("a"))["a/c.json"]
    any_store.write("a/c.json", b"a/c.JSON")
    assert dict(any_store.listing("a"))["a/c.json"].tag != before.tag and before.size == 8
    any_store.delete("a/c.json")
    assert (any_store.read("a/c.json"), any_store.exists("a/c.json"), any_store.names("none")) == (None, False, [])


def test_one_of_many_swaps_wins(any_store):
    for expected in None, b"old":
        with ThreadPoolExecutor(8) as pool:
            won = list(pool.map(any_store.swap, ["key"] * 8, [expected] * 8, [bytes([n]) for n in range(8)]))
        assert won.count(True) == 1 and any_store.read("key") == bytes([won.index(True)])
        any_store.write("key", b"old")
    assert not any_store.swap("absent", b"old", b"new") and any_store.backend.honours_conditions("key")


def test_a_lease_has_one_holder_and_outlives_a_dead_one(any_store):
    any_store.write("leases/job", b"a dead holder's last beat")
    inside, most = [], []

    def hold(seconds):
        with leases.lease(any_store.backend, "job"):
            inside.append(1)
            time.sleep(seconds)
            most.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(hold, [2.5, 2.5]))  # Longer than a dead holder is waited for.
    assert most == [1, 1]


def test_failures_and_refusals_are_counted_in_a_row(any_store):
    for run, state in enumerate(["refused", "failed", "nothing new", "refused", "failed", "running", "failed"]):
        for _ in range(2):
            record_status(any_store, "toll", str(run), state, [])
    status = any_store.get(status_key("toll"), Status)
    assert (status.failures, status.refusals, status.verdict, status.judged_run) == (2, 2, "refused", "3")


def test_a_full_disk_leaves_what_was_served(store, monkeypatch):
    camera = Camera(store, "toll")
    for model in b"a", b"b":
        camera.register(Version(checksum=store.put_blob(model), weights=""))
    camera.promote(1, force=True)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    for write in lambda: camera.promote(2, force=True), lambda: store.put_blob(b"c"):
        with pytest.raises(StoreError, match="No space left"):
            write()
    assert (camera.served().number, len(store.names("blobs")), store.names("partial")) == (1, 2, [])


def test_minio_going_away_during_a_write_leaves_the_old_value_and_no_secret(tmp_path, monkeypatch):
    server = Minio(tmp_path).start()
    try:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        store = Store("s3://relens/store", create=True)
        store.write("model", b"old")
        killer = threading.Thread(target=lambda: (arriving(tmp_path), server.stop()))
        killer.start()
        with pytest.raises(StoreError, match="Cannot reach") as raised:
            store.write("model", bytes(400 << 20))
        killer.join()
        assert "test-" not in str(raised.value)
        server.start()
        assert store.read("model") == b"old"
    finally:
        server.stop()


def arriving(folder):
    deadline = time.monotonic() + 30
    while not any(folder.glob("data/.minio.sys/multipart/*/*")) and time.monotonic() < deadline:
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("uri", "changes", "message"),
    [
        ("s3://absent/x", {}, "no bucket 'absent'"),
        ("s3://relens/x", {"AWS_SECRET_ACCESS_KEY": "hunter2"}, "credentials are refused"),
        ("s3://relens/x", {"AWS_ACCESS_KEY_ID": ""}, "Set AWS_ACCESS_KEY_ID"),
        ("s3://relens/x", {"AWS_ENDPOINT_URL": ""}, "Set AWS_ENDPOINT_URL"),
        ("s3://me:hunter2@relens/x", {}, "hold no credentials"),
    ],
)
def test_a_bucket_that_cannot_be_used_says_why(bucket, monkeypatch, uri, changes, message):
    for name, value in changes.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=message) as raised:
        Store(uri, create=True)
    assert "hunter2" not in str(raised.value)
