import json
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import av
import httpx
import numpy as np
import psutil
import pytest
from media import write_video
from PIL import Image
from torch_serve import torchserve

from relens.errors import InputError
from relens.inference.predict import predict
from relens_serving.export import export


def test_torchserve_gives_our_boxes_and_a_bad_image_fails_alone(relens, camera, client, image, tmp_path):
    relens(
        "models", "export", "toll", "--format", "torchserve", "--store", camera.store.location, cwd=tmp_path, check=True
    )
    with (
        torchserve(tmp_path / "toll-v1.mar", (tmp_path / "toll-v1.properties").read_text()) as (url, process),
        httpx.Client(base_url=url, trust_env=False, timeout=60) as theirs,
        ThreadPoolExecutor(8) as pool,
    ):
        replies = list(pool.map(lambda body: theirs.post("/predictions/toll", content=body), [image, image[:900]] * 8))
        listening = [one for child in psutil.Process(process.pid).children(True) for one in child.net_connections()]
    assert {one.laddr.ip.removeprefix("::ffff:") for one in listening} == {"127.0.0.1"}
    ours = client.post("/v1/cameras/toll/detect", content=image).json()
    assert [reply.status_code for reply in replies] == [200, 400] * 8 and "cut off" in replies[1].text
    assert "Backend received inference" in (log := (tmp_path / "torchserve.log").read_text())
    assert log.count("Backend received inference") < len(replies), "Some went in one batch."
    for reply in replies[::2]:
        found = reply.json()
        assert found | {"detections": len(found["detections"])} == ours | {"detections": len(ours["detections"])}
        assert found["detections"][0]["box"] == pytest.approx(ours["detections"][0]["box"], abs=0.02)


def test_the_archive_carries_all_of_relens_that_its_handler_needs(camera, tmp_path):
    export(camera, camera.version(), tmp_path / "a.mar", "torchserve")
    zipfile.ZipFile(tmp_path / "a.mar").extractall(tmp_path)
    code = "import relens_handler, relens; print(relens.__file__)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).startswith(str(tmp_path))
    assert json.loads((tmp_path / "MAR-INF/MANIFEST.json").read_text())["model"]["modelName"] == "toll"


def test_predict_writes_annotated_images_and_video(camera, scenes, tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    frame = Image.open(scenes.sample)
    frame.save(tmp_path / "in/sub/a.png"), write_video(tmp_path / "in/clip.mkv", [frame] * 5)
    assert len(predict(camera, tmp_path / "in", annotated=tmp_path / "out")["images"]) == 6
    with av.open(tmp_path / "out/clip.mkv.mp4") as video:
        frames = list(video.decode(video=0))
    assert [one.time for one in frames] == pytest.approx([0, 0.04, 0.08, 0.12, 0.16], abs=0.002)
    for drawn in frames[0].to_image(), Image.open(tmp_path / "out/sub/a.png.jpg"):
        assert drawn.size == frame.size and np.abs(np.asarray(drawn, float) - frame).mean() > 10
    with pytest.raises(InputError, match="not empty"):
        predict(camera, tmp_path / "in", annotated=tmp_path / "in")
