"""The commands that look after a store and its surroundings."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Exit, Option

from relens.store import DEFAULT_STORE
from relens_pipeline.cli.options import AsJson, CameraName, ConfigFile, KfpHost, Settings, StorePath
from relens_pipeline.cli.terminal import check_writable, session, show, table


def status(store: StorePath = DEFAULT_STORE, as_json: AsJson = False) -> None:
    """Show each camera's served version, its newest footage and its last run."""
    with session(as_json):
        from relens.store.store import Store
        from relens.upkeep.status import fleet_status

        cameras = fleet_status(Store(store))
    rows, notes = [("camera", "served", "its age", "newest footage", "last verdict", "last run")], []
    for one in cameras:
        served, last = f"{one.version or '-'}{', pinned' * one.pinned}", f"{one.state}, {_ago(one.updated)}"
        rows.append((one.camera, served, _ago(one.created, ""), _ago(one.newest_footage), one.verdict or "-", last))
        notes += [f"{one.camera}: {' '.join(one.reasons)}"] * (one.state in ("failed", "refused"))
    show({"cameras": cameras}, as_json, table(rows) + [""] * bool(notes) + notes)


def report(
    camera: CameraName,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write.")] = Path("report.html"),
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Copy the report of the camera's last judged run out of the store."""
    with session(as_json):
        from relens.store.store import Store
        from relens.upkeep.status import last_report

        check_writable(out)
        out.write_bytes(last_report(Store(store), camera))
    show({"camera": camera, "out": out}, as_json, [f"Wrote {out}"])


def prune(
    runs: Annotated[str, Option(metavar="AGE", help="Remove runs older than this, such as 12h, 30d or 8w.")] = "30d",
    frames: Annotated[
        str | None, Option(metavar="AGE", help="Remove frames and report pictures older than this.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Delete. Without this, only show what would go.")] = False,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Remove old runs and old frames. Served models and live runs are safe."""
    ages = _age(runs), _age(frames) if frames else None
    with session(as_json):
        from relens.store.store import Store
        from relens.upkeep import prune as pruning

        pruned = pruning.prune(Store(store), *ages, delete=yes)
    rows = [
        (f"{folder}/", f"{count} files", f"{pruned.bytes[folder] / 2**20:,.1f} MiB")
        for folder, count in pruned.files.items()
    ]
    verb = "Removed" if yes else "This would remove"
    headline = f"{verb} {len(pruned.runs)} runs, and the pictures in {len(pruned.reports)} reports."
    show(pruned, as_json, [headline, *(f"  {row}" for row in table(rows)), *["Add --yes to do it."] * (not yes)])


def doctor(
    kfp_host: KfpHost = None,
    config: ConfigFile = None,
    settings: Settings = None,
    store: StorePath = DEFAULT_STORE,
    as_json: AsJson = False,
) -> None:
    """Check the store, the KFP host, the weights and the GPU."""
    with session(as_json):
        from relens.config import load_config
        from relens_pipeline import doctor as checking

        checks = checking.doctor(store, load_config("cpu", config, settings or []), kfp_host)
    rows = [("ok" if one.ok else "FAILED", one.name, f"{one.found} {one.mend or ''}") for one in checks]
    show({"checks": checks}, as_json, table(rows))
    raise Exit(int(not all(one.ok for one in checks)))


def _age(text: str) -> timedelta:
    from relens.times import age

    if (found := age(text)) is None:
        raise BadParameter(f"{text!r} is not an age such as 12h, 30d or 8w.")
    return found


def _ago(when: datetime | None, suffix: str = " ago") -> str:
    if when is None:
        return "-"
    minutes = max(0, round((datetime.now(UTC) - when) / timedelta(minutes=1)))
    return (
        f"{minutes} min" if minutes < 120 else f"{minutes // 60} h" if minutes < 2880 else f"{minutes // 1440} days"
    ) + suffix
