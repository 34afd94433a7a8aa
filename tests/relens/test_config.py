from pathlib import Path

import pytest

from relens.config import load_config
from relens.errors import InputError


def test_later_layers_win_and_leave_the_rest(tmp_path):
    file = tmp_path / "camera.yaml"
    file.write_bytes("\ufeffmethod: dab\r\ngate:\r\ntrain:\r\n  steps: 7\r\n  learning_rate: 1e-4\r\n".encode())
    config = load_config("gpu", file, ["train.steps=9"], "dagtl")
    assert (config.method, config.train.steps, config.train.learning_rate) == ("dagtl", 9, 1e-4)
    assert config.train.batch == load_config("gpu").train.batch != load_config("cpu").train.batch


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("train.step=3", "Unknown config key 'train.step'; did you mean 'train.steps'"),
        ("trian.steps=3", "Unknown config key 'trian.steps'; did you mean 'train.steps'"),
        ("train.steps=0", "train.steps: Input should be greater than 0"),
        ("gate.min_map50=50", "gate.min_map50: Input should be less than or equal to 1"),
        ("model.size=100", "multiple of 32"),
        ("train.processes=9", "too small to give every process"),
        ("train.steps", "KEY=VALUE"),
        ("train.steps=[", "not valid YAML"),
    ],
)
def test_a_bad_setting_is_named(setting, message):
    with pytest.raises(InputError, match=message):
        load_config("cpu", settings=[setting])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read the config file .*no\.yaml"):
        load_config("cpu", tmp_path / "no.yaml")


@pytest.mark.parametrize(("method", "kind"), [("auto", "ssd"), ("dab", "faster-rcnn"), ("dab", "classifier")])
def test_a_method_that_cannot_train_the_model_is_refused(method, kind):
    with pytest.raises(InputError, match=f"{method} cannot train model.kind={kind}; use --method dagtl"):
        load_config("cpu", settings=[f"model.kind={kind}"], method=method)


def test_a_classifier_has_defaults_of_its_own_under_the_users_settings():
    config = load_config("gpu", settings=["model.width=64"], task="classify")
    assert config == load_config("cpu", settings=["model={kind: classifier, width: 64}"])
    assert (config.model.backbone, config.model.width) == ("timm/resnet50.tv_in1k", 64)


def test_the_papers_config_files_load():
    files = sorted((Path(__file__).parents[2] / "configs").glob("*.yaml"))
    assert len(files) == 6
    for file in files:
        config = load_config("cpu", file)
        assert (config.method, config.train.optimiser) == (file.name.partition("-")[0], "sgd")
