import pytest

from relens.config import load_config
from relens.data.ingest import ingest
from relens.errors import InputError, RelensError
from relens.training.job import Job
from relens_components.job import launch


@pytest.mark.parametrize(
    ("setting", "kind", "message"),
    [
        ("source={steps: 3, learning_rate: 1e30, processes: 2}", RelensError, "^Training diverged"),
        ("model.backbone=resnot", InputError, "^timm has no backbone 'resnot'"),
    ],
)
def test_a_ranks_real_error_reaches_the_launcher(store, scenes, tiny_settings, setting, kind, message):
    config = load_config("cpu", settings=[*tiny_settings, setting])
    snapshots, _ = ingest(store, str(scenes.source), [str(scenes.footage)], None, config.data)
    with pytest.raises(kind, match=message):
        launch(store, Job(result_key="result", config=config, source=snapshots.source))
    assert not store.exists("result")
