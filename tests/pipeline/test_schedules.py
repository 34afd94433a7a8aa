"""Schedules, through the real `kfp.Client`."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import yaml
from croniter import croniter
from typer.testing import CliRunner

from relens.errors import InputError
from relens_pipeline.cli import app
from relens_pipeline.cluster.cron import kfp_cron, next_firings

WINTER = datetime(2027, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cron", "zone", "sent"),
    [
        ("0 2 * * *", "UTC", "0 0 2 * * *"),
        ("0 2 * * mon-fri", "Asia/Jakarta", "0 0 19 * * 0,1,2,3,4"),
        ("15 22 * * 7", "America/New_York", "0 15 3 * * 1"),
        ("0 */6 * * *", "Asia/Kolkata", "0 30 0,6,12,18 * * *"),
        ("30 0 15 * *", "Europe/Berlin", "0 30 23 14 * *"),
        ("@hourly", "Europe/Berlin", "0 0 * * * *"),
    ],
)
def test_kfp_gets_the_same_firings_with_seconds_first_in_utc(cron, zone, sent):
    assert kfp_cron(cron, zone, now=WINTER) == sent
    meant = croniter(cron, WINTER.astimezone(ZoneInfo(zone)))
    assert next_firings(sent, zone, WINTER)[:2] == [meant.get_next(datetime) for _ in range(2)]


@pytest.mark.parametrize(
    ("cron", "zone", "cause"),
    [
        ("0 0 2 * * *", "UTC", "it takes minute, hour"),
        ("0 25 * * *", "UTC", "not a cron line"),
        ("0 2 30 2 *", "UTC", "ever fires"),
        ("0 2 L * *", "UTC", "not a cron line"),
        ("0 2 * * *", "Mars/Olympus", "not a time zone"),
        ("0 0 1 * *", "Europe/Berlin", "give it in UTC"),
        ("0 2,14 * * 1", "Asia/Jakarta", "give it in UTC"),
    ],
)
def test_a_line_that_kfp_cannot_keep_is_refused(cron, zone, cause):
    with pytest.raises(InputError, match=cause):
        kfp_cron(cron, zone, timedelta(), WINTER)


@pytest.fixture
def run(kfp, bucket, monkeypatch):
    monkeypatch.setenv("RELENS_KFP_HOST", kfp.url)
    monkeypatch.setenv("RELENS_STORE", f"{bucket}/store")

    def run(*arguments, status=0):
        done = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout)

    return run


@pytest.fixture
def create(run, scenes, tiny_settings, bucket):
    def create(camera, *more, **options):
        paths = "--source", scenes.source, "--footage", f"{bucket}/{camera}", "--cron", "0 2 * * *"
        return run("schedule", camera, *paths, *(f"--set={one}" for one in tiny_settings), *more, **options)

    return create


def test_a_schedule_runs_one_at_a_time_without_backfill_or_cache_and_is_made_once(create, kfp, bucket):
    made = create("toll", "--timezone", "Asia/Tokyo", "--since", "7d")
    assert (made["change"], [one[11:] for one in made["next"]]) == ("created", ["02:00:00+09:00"] * 3)
    assert create("toll", "--timezone", "Asia/Tokyo", "--since", "7d")["change"] == "unchanged"
    (sent,) = kfp.things["recurring_runs"].values()
    assert sent["trigger"] == {"cron_schedule": {"cron": "0 0 17 * * *"}}
    assert (sent["no_catchup"], int(sent["max_concurrency"]), sent["mode"]) == (True, 1, "ENABLE")
    parameters = sent["runtime_config"]["parameters"]
    assert (parameters["run"], parameters["footage"]) == ("", [f"{bucket}/toll"])
    assert parameters["source"].startswith(f"{bucket}/store/inputs/") and '"since":"7d"' in parameters["config"]
    spec = next(yaml.safe_load_all(kfp.yaml[sent["pipeline_version_reference"]["pipeline_version_id"]]))
    tasks = {
        name: task for one in spec["components"].values() for name, task in one.get("dag", {}).get("tasks", {}).items()
    }
    assert not tasks["ingest"]["cachingOptions"].get("enableCache")


def test_schedules_are_listed_over_pages_paused_resumed_replaced_and_deleted(create, run, kfp):
    for name in "another team's", "relens by hand":
        kfp.add("recurring_runs", display_name=name)
    create("a"), create("b")

    def listed():
        return {one["camera"]: (one["cron"], one["paused"]) for one in run("schedule", "list")["schedules"]}

    run("schedule", "pause", "b")
    assert create("b", "--cron", "0 3 * * *")["change"] == "replaced"
    assert listed() == {"a": ("0 2 * * *", False), "b": ("0 3 * * *", True)}
    run("schedule", "resume", "b"), run("schedule", "delete", "a")
    assert listed() == {"b": ("0 3 * * *", False)} and len(kfp.things["recurring_runs"]) == 3
    assert "has no schedule" in run("schedule", "pause", "a", status=2)["error"]


def test_what_a_cluster_could_never_see_change_is_refused(create, kfp, scenes, tmp_path):
    assert "must be an s3:// URI" in create("toll", "--footage", scenes.footage, status=2)["error"]
    assert "cannot see the folder" in create("toll", "--store", tmp_path, status=2)["error"]
    assert kfp.requests == []


def test_a_fleet_is_scheduled_in_waves_and_one_bad_camera_stops_no_other(run, kfp, scenes, bucket, tmp_path):
    cameras = {name: {"footage": f"{bucket}/{name}"} for name in "abc"} | {"local": {"footage": "."}}
    config = {"model": {"pretrained": False}, "labeller": {"model": None}}
    fleet = {"source": str(scenes.source), "cron": "50 23 * * *", "parallel": 2, "config": config, "cameras": cameras}
    (tmp_path / "fleet.yaml").write_text(yaml.safe_dump(fleet))
    shown = run("fleet", "apply", tmp_path / "fleet.yaml", "--dry-run", status=1)["cameras"]
    assert kfp.requests == [] and "s3:// URI" in shown[3]["error"]
    run("fleet", "apply", tmp_path / "fleet.yaml", status=1)
    sent = [one["trigger"]["cron_schedule"]["cron"] for one in kfp.things["recurring_runs"].values()]
    assert sent == [one["kfp_cron"] for one in shown[:3]] == ["0 50 23 * * *", "0 50 23 * * *", "0 10 0 * * *"]
