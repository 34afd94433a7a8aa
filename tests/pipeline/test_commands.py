import itertools
import json
import os
import subprocess
import sys

import pytest
import yaml

from relens_pipeline.cli.progress import _Display


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"--source": "absent.json"}, "'absent.json' does not exist"),
        ({"--footage": "empty"}, "empty is empty"),
        ({"--footage": "junk"}, "no readable image"),
        ({"--source": "junk"}, "has no labels"),
        ({"--set": "train.stepz=3"}, "Unknown config key 'train.stepz'"),
        ({"--set": "labeller.model=timm/resnet18.a1_in1k"}, "does not describe a detector"),
        ({"--method": "magic"}, "method"),
        ({"camera": "../x"}, "camera name '../x'"),
    ],
)
def test_bad_input_gets_one_sentence_before_any_training(relens, scenes, tmp_path, changes, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "junk").mkdir()
    (tmp_path / "junk/frame.jpg").write_text("not a picture")
    options = {"camera": "toll", "--source": scenes.source, "--footage": scenes.footage} | changes
    done = relens("adapt", options.pop("camera"), *(f"{key}={value}" for key, value in options.items()), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert len(done.stderr.splitlines()) == 1
    assert cause in done.stderr
    assert not (tmp_path / "relens-store/cache/results").exists()


def test_the_compiled_pipeline_installs_nothing_and_leaves_reuse_to_the_steps(relens, tmp_path):
    relens("compile", "--image", "example/relens:1", cwd=tmp_path, check=True)
    text = (tmp_path / "pipeline.yaml").read_text()
    pipeline = next(yaml.safe_load_all(text))
    tasks = {
        name: task
        for one in pipeline["components"].values()
        for name, task in one.get("dag", {}).get("tasks", {}).items()
    }
    order = ["source-model", "score", "label", "train", "export", "evaluate", "gate"]
    assert all(before in tasks[after]["dependentTasks"] for before, after in itertools.pairwise(order))
    assert {one["container"]["image"] for one in pipeline["deploymentSpec"]["executors"].values()} == {
        "example/relens:1"
    }
    assert "pip install" not in text
    assert "enableCache: true" not in text


def test_names_print_in_any_locale_and_cannot_steer_the_terminal(relens, scenes, tmp_path):
    (tmp_path / "a.jpg").write_bytes(scenes.sample.read_bytes())
    (tmp_path / "é\x1b[2J.txt").touch()
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert r"\xe9\x1b[2J.txt" in relens("inspect", tmp_path, env=environment).stdout
    found = json.loads(relens("inspect", tmp_path, "--json", env=environment).stdout)
    assert found["skipped"][0]["path"].endswith("é\x1b[2J.txt")


def test_help_imports_nothing_heavy():
    code = "import sys, relens_pipeline.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "typer" in loaded
    assert not loaded & {"torch", "numpy", "pydantic", "kfp", "rich"}


def test_the_demo_shows_a_gain_without_triton(relens, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['triton'] = None\n")
    done = relens("demo", "--json", cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout)
    assert outcome["promoted"] and outcome["scenes"] == "generated"
    assert outcome["map50"]["candidate"] > outcome["map50"]["source_only"] + 0.05
    assert outcome["detections"] > 0
    assert (tmp_path / outcome["picture"]).exists()


def test_a_task_that_comes_again_has_its_own_total_and_clock():
    display = _Display()
    for done, total in (0, 300), (300, 300), (0, 80), (40, 80):
        display._show({"task": "Labelling", "done": done, "total": total})
    assert [(task.completed, task.total) for task in display._bars.tasks] == [(300, 300), (40, 80)]
