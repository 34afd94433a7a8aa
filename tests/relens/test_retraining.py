"""Runs after a camera's first: what they read, what they start from, and what can go on beside them."""

import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from in_process import completed, finished, judged, started
from media import write_video
from PIL import Image, ImageEnhance

from relens.config import DataConfig
from relens.data.segments import choose_segments, list_segments
from relens.data.snapshot import Snapshot
from relens.errors import InputError
from relens.steps.train import adaptation_job
from relens.store.bucket import Bucket
from relens.store.registry import Camera, Verdict
from relens.store.store import Store
from relens.upkeep.prune import prune
from relens.upkeep.status import camera_status

NOW = timedelta()


@pytest.fixture
def settings(tiny_settings):
    return [*tiny_settings, "method=dagtl", "source.steps=2", "train.steps=2", "gate.int8=false", "data.frames=12"]


@pytest.fixture(autouse=True)
def passing_gate(monkeypatch):
    """Two steps of training gain nothing, and these tests are not of the gate."""

    def judge(contest, config):
        served = contest.incumbent and contest.incumbent.checksum
        outcome = "refused" if config.min_map50 == 1 else "passed"
        return Verdict(outcome=outcome, candidate=contest.candidate.checksum, incumbent=served, reasons=["Because."])

    monkeypatch.setattr("relens.steps.gate.judge", judge)


@pytest.fixture
def footage(scenes, tmp_path):
    return shutil.copytree(scenes.footage, tmp_path / "footage")


@pytest.fixture
def start(store, scenes, footage, settings):
    return lambda *more, holdout=None: started(store, "toll", scenes.source, footage, holdout, [*settings, *more])


def add_night(footage, name="night", brightness=0.3):
    for number, path in enumerate(sorted(footage.glob("footage_*"))):
        ImageEnhance.Brightness(Image.open(path)).enhance(brightness).save(footage / f"{name}_{number}.jpg")


def clips(store, run):
    return [
        frame.clip
        for name in (run.snapshots.footage, run.snapshots.reserved)
        if name
        for frame in Snapshot(store, name).frames
    ]


def test_a_second_run_reads_what_is_new_replays_some_and_goes_on_from_the_served_model(store, start, footage):
    first = completed(store, start())
    assert completed(store, start()).state == "nothing new"
    shutil.copy(footage / "footage_0003.jpg", footage / "copy.jpg")
    assert completed(store, start()).state == "nothing new"

    add_night(footage)
    killed = start()  # It never gets a verdict.
    second = completed(store, start())
    assert second.snapshots == killed.snapshots and second.replayed == 6
    assert sorted(clips(store, second)) == ["footage_"] * 6 + ["night_"] * 12
    assert adaptation_job(second).start == first.adapted.weights
    assert Camera(store, "toll").version().lineage.parent == 1

    again = completed(store, start("gate.min_map50=1"))
    assert again.steps["train"].reused == ["adapted model"] and again.parent.number == 1

    moved = completed(store, start("from_source=true", "promote=false"))
    assert (moved.parent, moved.replayed, moved.state) == (None, 0, "held") and set(clips(store, moved)) > {"night_"}
    status = camera_status(store, "toll")
    assert (status.version, status.verdict) == (2, "held")
    Camera(store, "toll").promote(moved.version)


def test_a_holdout_loses_the_frames_that_a_forebear_trained_on(store, start, footage, scenes, tmp_path):
    completed(store, start())
    add_night(footage)
    completed(store, start("data.replay=0"))
    add_night(footage, "dusk", 0.6)
    data = shutil.copytree(scenes.source.parent, tmp_path / "data")
    leaked = sorted((data / "holdout").iterdir())[0]
    Image.open(footage / "footage_0005.jpg").save(leaked, quality=40)
    run = start(holdout=data / "holdout.json")
    assert [(one.path, "trained on" in one.reason) for one in run.skipped] == [(f"holdout/{leaked.name}", True)]


def test_a_rollback_during_a_run_holds_and_of_two_runs_one_is_promoted(store, start, footage):
    completed(store, start())
    add_night(footage)
    one, other = start(), start("train.steps=3")
    passed = judged(store, one), judged(store, other)
    with ThreadPoolExecutor(2) as pool:
        states = [run.state for run in pool.map(finished, [store] * 2, [one, other], passed)]
    assert sorted(states) == ["promoted", "refused"]

    add_night(footage, "dusk", 0.6)
    run, camera = start(), Camera(store, "toll")
    camera.roll_back()
    assert completed(store, run).state == "held" and camera.version().number == 1


def test_prune_spares_what_is_served_and_live_and_retraining_works_after_it(any_store, scenes, footage, settings):
    store = any_store

    def start(*more):
        return started(store, "toll", scenes.source, footage, None, [*settings, *more])

    first = completed(store, start(), reported=True)
    add_night(footage)
    refused = completed(store, start("gate.min_map50=1"))
    add_night(footage, "dusk", 0.6)
    live, keys = start(), dict(store.listing("blobs"))
    shown = prune(store, NOW, NOW)
    assert shown.runs == sorted([first.id, refused.id]) and dict(store.listing("blobs")) == keys

    done = threading.Event()

    def keep_pruning():
        while not done.wait(0.3):
            prune(Store(store.location), NOW, NOW, delete=True)

    with ThreadPoolExecutor(1) as pool:
        pruning = pool.submit(keep_pruning)
        try:
            passed = judged(store, live)
        finally:
            done.set()
    pruning.result()
    live = finished(store, live, passed, reported=True)
    assert live.state == "promoted" and live.steps["source model"].reused == ["source model"]
    assert not store.exists(f"blobs/{refused.adapted.weights}") and not store.exists(first.report_key)

    assert b"data:image/jpeg" in store.read(live.report_key)
    assert prune(store, timedelta(days=1), NOW, delete=True).reports == [live.id]
    assert b"data:image/jpeg" not in store.read(live.report_key) and not store.names("frames")
    camera = Camera(store, "toll")
    assert all(store.blob(camera.version(number).checksum) for number in camera.service().stack)
    add_night(footage, "dawn", 0.8)
    last = completed(store, start())
    assert (last.state, last.replayed, last.parent.number) == ("promoted", 0, live.version)


def names(folder, **settings):
    config = DataConfig(**settings)
    return [entry.name for entry in choose_segments(list_segments([str(folder)], config).segments, config)]


def write_segments(folder, count, minutes):
    for number in range(count):
        path = folder / f"{datetime(2026, 1, 1) + timedelta(minutes=minutes * number):%Y-%m-%dT%H-%M}.mp4"
        path.touch(), os.utime(path, (0, 0))


@pytest.mark.parametrize(
    ("settings", "hours"),
    [
        ({"since": "2026-01-01T12:00", "until": "2026-01-02"}, [12, 18]),
        ({"since": "2026-01-01T12:00Z", "timezone": "Asia/Jakarta"}, [0]),
        ({"exclude": ["22:00/07:00"]}, [12, 18]),
        ({"exclude": ["2026-01-01T05:00/2026-01-01T13:00"]}, [0, 18, 0]),
        ({"since": "1d"}, []),
    ],
)
def test_times_bound_the_footage(tmp_path, settings, hours):
    write_segments(tmp_path, 5, 360)
    assert [int(name[11:13]) for name in names(tmp_path, **settings)] == hours


def test_segments_are_spread_over_the_hours_and_the_days(tmp_path):
    write_segments(tmp_path, 32 * 24, 60)
    chosen = names(tmp_path)
    assert (len(chosen), len({name[11:13] for name in chosen})) == (32, 24) and len({name[:10] for name in chosen}) > 15


def test_a_file_that_is_still_growing_is_left(tmp_path, monkeypatch):
    for name in "whole.ts", "growing.ts":
        (tmp_path / name).write_bytes(b"x")
    monkeypatch.setattr(time, "sleep", lambda seconds: (tmp_path / "growing.ts").write_bytes(b"xx"))
    assert names(tmp_path) == ["whole.ts"]


def test_only_new_chosen_segments_are_downloaded_and_an_expired_one_is_named(
    store, bucket, scenes, settings, tmp_path, monkeypatch
):
    frames, recorder, fetched = [Image.open(path) for path in sorted(scenes.footage.iterdir())], Bucket(bucket), []

    def record(numbers):
        for number in numbers:
            write_video(tmp_path / "clip.mp4", [frames[number % 12].rotate(number)] * 2)
            recorder.upload(
                f"{datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number):%Y/%m/%d/%H%M}.mp4", tmp_path / "clip.mp4"
            )

    def download(self, key, file, download=Bucket.download):
        fetched.append(key.partition("/")[2])
        if key.endswith("02/0700.mp4"):
            self.delete(key)
        return download(self, key, file)

    monkeypatch.setattr(Bucket, "download", download)
    record(range(30))
    completed(store, started(store, "toll", scenes.source, bucket, None, [*settings, "data.segments=4"]))
    assert len(fetched) == 4
    record([30, 31, 32]), fetched.clear()
    run = started(store, "toll", scenes.source, bucket, None, [*settings, "data.segments=4"])
    assert fetched == [f"2026/01/02/0{hour}00.mp4" for hour in (6, 7, 8)]
    assert [(one.path, "expired" in one.reason) for one in run.skipped] == [(f"{bucket}/2026/01/02/0700.mp4", True)]
    assert camera_status(store, "toll").newest_footage == datetime(2026, 1, 2, 8, tzinfo=UTC)


def test_the_budget_goes_to_frames_that_differ(store, scenes, settings, tmp_path):
    frames = sorted(scenes.footage.iterdir())
    for number in range(48):  # The road is the same in all but one frame in six.
        shutil.copy(frames[number // 6 + 1 if number % 6 == 3 else 0], tmp_path / f"{number:02}.jpg")
    run = started(store, "", scenes.source, tmp_path, None, settings)
    assert len(Snapshot(store, run.snapshots.footage)) == 9
    with pytest.raises(InputError, match="No footage is left"):
        started(store, "", scenes.source, tmp_path, None, [*settings, "data.until=2020-01-01"])
