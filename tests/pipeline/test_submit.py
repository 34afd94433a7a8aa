"""Submitting through the real `kfp.Client`, and running the compiled steps as pods would."""

import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml
from fake_kfp import FakeKfp
from servers import free_port

from relens.config import ClusterConfig, load_config
from relens.errors import InputError, RelensError
from relens.store.store import Store
from relens.upkeep.status import camera_status
from relens_pipeline.cluster import submit
from relens_pipeline.cluster.host import Host
from relens_pipeline.doctor import doctor
from relens_pipeline.graph import compile_pipeline
from relens_pipeline.runs import adapt

STEPS = "ingest", "source-model", "score", "label", "train", "export", "evaluate", "gate", "promote", "report", "finish"


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(submit, "POLL_SECONDS", 0.1)


def run_as_pods(text, parameters, folder, secret):
    """Each step gets an empty folder and home, and only the environment that its pod would have."""
    pipeline, platform = yaml.safe_load_all(text)
    pods, artifacts = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"], {}
    values = parameters | {"job": "kfp-run-id", "status": {"state": "SUCCEEDED"}}
    for step in STEPS:
        container, component = (
            pipeline["deploymentSpec"]["executors"][f"exec-{step}"]["container"],
            pipeline["components"][f"comp-{step}"],
        )
        home, outputs = folder / step, folder / f"{step}.json"
        home.mkdir()
        environment = {one["name"]: one["value"] for one in container["env"]}
        environment |= {
            one["envVar"]: secret[one["secretKey"]] for one in pods[f"exec-{step}"]["secretAsEnv"][0]["keyToEnv"]
        }
        environment |= {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": str(home), "TMPDIR": str(home)}
        declared = component.get("outputDefinitions", {})
        made = {
            name: {"artifacts": [{"name": name, "type": about["artifactType"], "uri": str(folder / f"{step}-{name}")}]}
            for name, about in declared.get("artifacts", {}).items()
        }
        inputs = {"parameterValues": {name: values[name] for name in component["inputDefinitions"]["parameters"]}}
        executor = json.dumps({"inputs": inputs, "outputs": {"artifacts": made, "outputFile": str(outputs)}})
        command = [executor if part == "{{$}}" else part for part in container["command"] + container["args"]]
        done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert secret["AWS_SECRET_ACCESS_KEY"] not in done.stdout + done.stderr
        artifacts[step] = json.loads(outputs.read_text()).get("artifacts")
    return artifacts


def test_a_submitted_run_completes_in_pods_that_share_only_the_store(
    kfp, minio, bucket, scenes, tiny_settings, tmp_path
):
    gate = (
        "gate={min_map50: 0, min_gain: 0, confidence: null}",
        "train.learning_rate=0.003",
        "source.steps=1",
        "train.steps=30",
    )
    hub = (
        "model={backbone: timm/resnet18.a1_in1k, pretrained: true}",
        "labeller={model: facebook/detr-resnet-50, size: 128, source_frames: 2}",
    )
    config, ended = (
        load_config(settings=[*tiny_settings, *gate, *hub, "cluster.cpus=1", "data.frames=4"], on_cluster=True),
        [],
    )

    def pods(run):
        try:
            text = kfp.yaml[run["pipeline_version_reference"]["pipeline_version_id"]]
            ended.append(run_as_pods(text, run["runtime_config"]["parameters"], tmp_path, minio.environment))
        except Exception as error:
            ended.append(error)
        run["state"] = "SUCCEEDED"

    kfp.on_run = lambda run: threading.Thread(target=pods, args=[run]).start()
    kfp.failures = [("GET runs/", 503)]
    outcome = adapt("toll", scenes.source, scenes.footage, scenes.holdout, config, bucket, kfp.url)
    assert isinstance(ended[0], dict), ended[0]
    assert outcome.state in ("promoted", "refused") and outcome.trained == ["source model", "adapted model"]
    assert camera_status(Store(bucket), "toll").verdict == outcome.state
    assert ended[0]["evaluate"]["metrics"]["artifacts"][0]["metadata"]["candidate_map50"] == outcome.map50.candidate
    page = (tmp_path / "report-page").read_text()
    assert outcome.headline in page
    sent = page + "".join(str(body) for *_, body in kfp.requests)
    assert not any(minio.environment[name] in sent for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))


@pytest.fixture
def submitted(kfp, bucket, scenes, tiny_settings):
    return lambda: adapt(
        "toll", scenes.source, scenes.footage, None, load_config("cpu", settings=tiny_settings), bucket, kfp.url
    )


def test_a_failed_run_is_reported_with_its_link_and_recorded(kfp, bucket, submitted):
    kfp.on_run = lambda run: run.update(state="FAILED", error={"message": "ImagePullBackOff"})
    with pytest.raises(RelensError, match=rf"failed: ImagePullBackOff; see {kfp.url}/#/runs/details/\w+"):
        submitted()
    assert "ImagePullBackOff" in camera_status(Store(bucket), "toll").reasons[0]
    kfp.failures = [("POST runs", 500)]
    with pytest.raises(RelensError, match="HTTP 500: the database is away"):
        submitted()


def test_ctrl_c_cancels_the_run(kfp, submitted, monkeypatch):
    def interrupt(*given):
        raise KeyboardInterrupt

    monkeypatch.setattr(submit, "_follow", interrupt)
    with pytest.raises(KeyboardInterrupt):
        submitted()
    assert [run["state"] for run in kfp.things["runs"].values()] == ["CANCELED"]


def test_a_version_is_uploaded_once_and_found_on_a_later_page(kfp):
    ids = [Host(kfp.url, ClusterConfig(image=image)).pipeline() for image in ("a", "b", "c", "c", "a")]
    assert (ids[3], ids[4]) == (ids[2], ids[0]) and len({one["version_id"] for one in ids}) == 3
    assert len(kfp.things["pipelines"]) == 1


def test_the_token_and_the_namespace_reach_a_shared_host(tmp_path):
    (tmp_path / "token").write_text("hunter2\n")
    with FakeKfp("hunter2", multi_user=True).listening() as kfp:
        with pytest.raises(InputError, match=r"HTTP 401.*cluster.token_file"):
            Host(kfp.url, ClusterConfig())
        Host(kfp.url, ClusterConfig(token_file=str(tmp_path / "token"), namespace="roads")).experiment()
    assert [one["namespace"] for one in kfp.things["experiments"].values()] == ["roads"]


@pytest.mark.parametrize(("scheduler", "with_gpus"), [("local", {"source-model": 4, "train": 4}), ("kubernetes", {})])
def test_steps_declare_their_needs_and_only_those_that_compute_hold_gpus(tmp_path, scheduler, with_gpus):
    settings = (
        f"cluster={{gpus: 4, scheduler: {scheduler}, ca_config_map: ca, tolerations: [{{key: gpu, operator: Exists}}]}}"
    )
    config = load_config(settings=[settings], on_cluster=True)
    assert config.source == load_config("gpu").source
    compile_pipeline(tmp_path / "a.yaml", config.cluster)
    pipeline, platform = yaml.safe_load_all(text := (tmp_path / "a.yaml").read_text())
    resources = {
        name[5:]: one["container"]["resources"] for name, one in pipeline["deploymentSpec"]["executors"].items()
    }
    gpus = {name: int(one["accelerator"]["resourceCount"]) for name, one in resources.items() if "accelerator" in one}
    assert gpus == with_gpus | {"score": 1, "label": 1}
    assert all(one["resourceMemoryLimit"] and one["resourceCpuRequest"] for one in resources.values())
    assert len(re.findall("maxRetryCount: 2", text)) == len(resources) == 12
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    assert {name[5:] for name, pod in pods.items() if "tolerations" in pod} == gpus.keys()
    assert {name[5:] for name, pod in pods.items() if "emptyDirMounts" in pod} == with_gpus.keys()
    assert all(pod["securityContext"]["runAsNonRoot"] and pod["configMapAsVolume"] for pod in pods.values())


def test_the_doctor_says_what_is_wrong_and_how_to_mend_it(kfp, bucket, tiny_settings):
    config = load_config("cpu", settings=tiny_settings)
    assert all(check.ok for check in doctor(bucket, config, kfp.url))
    config = load_config("cpu", settings=[*tiny_settings, "labeller.model=not a name"])
    store, host, weights, _ = doctor("s3://absent", config, f"http://127.0.0.1:{free_port()}")
    assert "no bucket" in store.found and "Cannot reach" in host.found
    assert all(not check.ok and check.mend for check in (store, host, weights))
