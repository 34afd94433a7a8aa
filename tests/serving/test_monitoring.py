import json
import re
import subprocess
from pathlib import Path

import numpy as np
import yaml
from media import encoded
from PIL import Image, ImageEnhance
from servers import ROOT, eventually, free_port, get, program, running, serving

from relens.data.looks import look_of
from relens.evaluation.drift import usual_looks
from relens.store.registry import now
from relens.store.status import record_status
from relens_pipeline.demo.scenes import write_scenes

MONITORING = ROOT / "serving/monitoring"


def test_promtool_passes_a_test_of_every_rule():
    tests = Path(__file__).with_name("alerts_test.yaml")
    done = subprocess.run([program("promtool"), "test", "rules", tests], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert set(re.findall(r"alert: (\w+)", (MONITORING / "alerts.yaml").read_text())) == set(
        re.findall(r"alertname: (\w+)", tests.read_text())
    )


def test_prometheus_scrapes_the_server_and_night_frames_raise_the_drift_alert(store, add_camera, tmp_path):
    frames = [Image.open(path) for path in sorted(write_scenes(tmp_path, 1, 80, 1).footage.iterdir())]
    looks, distance = usual_looks(np.array([look_of(frame) for frame in frames[:60]]))
    for name in "day", "night":
        add_camera(store, name, looks=looks, usual_distance=distance)
    record_status(store, "day", "run", "refused", [], now())
    with serving(store) as client:
        for frame in frames[60:]:
            client.post("/v1/cameras/day/detect", content=encoded(frame, "JPEG"))
            client.post(
                "/v1/cameras/night/detect", content=encoded(ImageEnhance.Brightness(frame).enhance(0.2), "JPEG")
            )
        scrape = {"job_name": "relens", "static_configs": [{"targets": [client.base_url.netloc.decode()]}]}
        often = dict.fromkeys(["scrape_interval", "evaluation_interval"], "500ms")
        config = {"global": often, "rule_files": [str(MONITORING / "alerts.yaml")], "scrape_configs": [scrape]}
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with running([*command, f"--web.listen-address={address}"], tmp_path / "log", cwd=tmp_path):

            def query(text):
                reply = get(f"http://{address}/api/v1/query", params={"query": text})
                return reply.is_success and reply.json()["data"]["result"]

            (alert,) = eventually(lambda: query('ALERTS{alertname="RelensCameraDrifted"}'))
            assert alert["metric"]["camera"] == "night"
            for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
                eventually(lambda panel=panel: query(panel["targets"][0]["expr"]), 10)
            for name in set(re.findall(r"relens_\w+", (MONITORING / "alerts.yaml").read_text())):
                assert query(name), name
