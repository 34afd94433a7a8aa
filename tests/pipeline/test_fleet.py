"""A fleet through the real pipeline, with its footage and its store on a real MinIO server."""

import json

import yaml

from relens.store.bucket import Bucket
from relens_pipeline.fleet.actions import stalest_first
from relens_pipeline.fleet.file import read_fleet


def test_two_cameras_are_promoted_and_status_explains_the_third(relens, bucket, scenes, tiny_settings, tmp_path):
    data = scenes.source.parent
    for file in filter(lambda file: file.is_file(), data.rglob("*")):
        Bucket(bucket).upload(str(file.relative_to(data)), file)
    config = yaml.safe_load(
        "\n".join(one.replace("=", ": ") for one in tiny_settings if "=" in one and "labeller" not in one)
    )
    config |= {"method": "source-only", "labeller": {"model": None}}
    config["source"]["steps"], config["gate"] = 10, config["gate"] | {"min_map50": 0, "int8": False}
    cameras = {
        name: {"footage": f"{bucket}/{name}", "holdout": f"{bucket}/holdout.json"}
        for name in ("broken", "footage", "source")
    }
    fleet = {
        "store": f"{bucket}/store",
        "source": f"{bucket}/source.json",
        "parallel": 2,
        "config": config,
        "cameras": cameras,
    }
    (tmp_path / "fleet.yaml").write_text(yaml.safe_dump(fleet))

    done = relens("fleet", "run", "--json", cwd=tmp_path)
    broken, *others = json.loads(done.stdout)["cameras"]
    assert done.returncode == 1 and "There is nothing at" in broken["error"]
    assert [one.get("promoted") for one in others] == [True, True], others
    assert sorted(len(one["trained"]) for one in others) == [0, 1]

    status = relens("status", "--store", fleet["store"], check=True).stdout.splitlines()
    assert [line.split()[:2] for line in status[1:4]] == [["broken", "-"], ["footage", "1"], ["source", "1"]]
    assert status[-1] == f"broken: There is nothing at {bucket}/broken."
    assert stalest_first(read_fleet(tmp_path / "fleet.yaml"), fleet["store"])[0] == "broken"
    relens("report", "footage", "--store", fleet["store"], cwd=tmp_path, check=True)
    assert "Promoted version 1 of footage" in (tmp_path / "report.html").read_text()
