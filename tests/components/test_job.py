"""The TorchX job, on this machine."""

import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from in_process import started
from servers import eventually, running
from torchx.specs import macros

from relens.errors import DivergedError, InputError, RelensError
from relens.steps.run import load_run
from relens.steps.train import train_source_model
from relens.store.leases import lease
from relens.training import rank
from relens.training.job import Job, Trained
from relens_components.app import training_app
from relens_components.job import launch


@pytest.fixture
def make_job(store, scenes, tiny_settings):
    def make(*settings):
        run = started(store, "", scenes.source, scenes.footage, None, [*tiny_settings, *settings])
        return Job(result_key="result", run=run.id, config=run.request.config, source=run.snapshots.source)

    return make


def workers():
    found = psutil.Process().children(recursive=True)
    return [one for one in found if one.status() != "zombie" and "relens_components.worker" in one.cmdline()]


@pytest.mark.parametrize(
    ("setting", "kind", "message"),
    [
        ("source={steps: 3, learning_rate: 1e30, processes: 2}", DivergedError, "^Training diverged"),
        ("model.backbone=resnot", InputError, "^timm has no backbone 'resnot'"),
    ],
)
def test_a_ranks_real_error_reaches_the_launcher(store, make_job, setting, kind, message):
    with pytest.raises(kind, match=message):
        launch(store, make_job(setting))
    assert not store.exists("result") and not workers()


def test_two_nodes_listen_on_loopback_and_go_on_after_a_kill(store, make_job, caplog):
    caplog.set_level("INFO", "relens")
    job = make_job("source.steps=60", "cluster.nodes=2", "checkpoint_seconds=0.2")
    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(launch, store, job)
        eventually(lambda: store.names("cache/checkpoints"), 120)
        nodes = workers()
        addresses = {one.laddr.ip for node in nodes for one in node.net_connections()}
        os.kill(nodes[0].pid, signal.SIGKILL)
    assert (len(nodes), addresses) == (2, {"127.0.0.1"})
    assert isinstance(killed.exception(), RelensError) and not store.exists("result") and not workers()

    launch(store, job)
    assert "node 0: Resuming from step" in caplog.text
    assert "over 2 processes" in store.get("result", Trained).kernels and not store.names("cache/checkpoints")


def test_a_remote_node_ends_when_its_launcher_lets_go(store, make_job, tmp_path):
    job = make_job("source.steps=100000", "cluster={scheduler: slurm, cpus: 1}", "checkpoint_seconds=0.2")
    (role,) = training_app(store.location, job, store.put_blob(job.model_dump_json().encode()), tmp_path)[0].roles
    role = macros.Values(img_root="", app_id="", replica_id="0", rank0_env="").apply(role)
    with contextlib.ExitStack() as node:
        with lease(store.backend, job.name):
            process = node.enter_context(running([role.entrypoint, *role.args], tmp_path / "log"))
            eventually(lambda: store.names("cache/checkpoints"), 120)
        assert process.wait(30) == 128 + signal.SIGTERM


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_a_resumed_job_ends_with_the_very_weights_of_an_unbroken_one(store, make_job, monkeypatch, optimiser):
    job = make_job("source.steps=2", f"train.optimiser={optimiser}", "checkpoint_seconds=1e-9")
    rank.train(store, job)
    job = job.model_copy(update={"start": store.get("result", Trained).weights, "footage": job.source})
    rank.train(store, job)
    unbroken, step, taken = store.get("result", Trained), rank.Trainer.step, []

    def interrupted(trainer, batch, number):
        taken.append(number)
        if taken == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return step(trainer, batch, number)

    monkeypatch.setattr(rank.Trainer, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        rank.train(store, job)
    store.delete("result")
    rank.train(store, job)
    assert taken == [0, 1, 2, 3, 3, 4, 5] and store.get("result", Trained) == unbroken


def test_runs_that_start_together_train_the_source_model_once(any_store, scenes, tiny_settings):
    settings, jobs, ready = [*tiny_settings, "source.steps=10"], [], threading.Barrier(3)
    runs = [started(any_store, name, scenes.source, scenes.footage, None, settings) for name in "abc"]

    def train(run):
        ready.wait()
        train_source_model(any_store.location, run.id, lambda store, job: (jobs.append(job), rank.train(store, job)))
        return load_run(any_store, run.id).source_model.weights

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(train, runs))) == len(jobs) == 1
