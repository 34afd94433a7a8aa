"""The one pipeline definition."""

from pathlib import Path
from typing import Any

from kfp import compiler, dsl

from relens.config import ClusterConfig
from relens_components import steps
from relens_components.processes import ALLOCATOR
from relens_pipeline.cluster.tasks import place

NAME = "relens-adapt"


def build_pipeline(cluster: ClusterConfig | None = None) -> Any:
    """With a `cluster`, each step also says what its pod needs."""

    def task(component: Any, **inputs: Any) -> dsl.PipelineTask:
        # KFP's cache key does not cover what a path holds. The steps reuse results by content themselves.
        made = component(**inputs).set_caching_options(False)
        if cluster:
            place(made, component.name, cluster)
        else:
            for name, value in ALLOCATOR.items():
                made.set_env_variable(name, value)
        return made

    @dsl.pipeline(name=NAME)
    def adapt(
        store: str, camera: str, source: str, footage: list, holdout: str = "", config: str = "{}", run: str = ""
    ) -> None:
        """Adapt a vehicle detector to a camera, and promote it if it passes the gate.

        Args:
            store: Where snapshots, runs and models are kept.
            camera: The camera's name.
            source: The labelled data set.
            footage: The camera's images and videos.
            holdout: Labelled frames of the camera, for the gate alone.
            config: The settings, as JSON.
            run: The run's id. If empty, it is KFP's.
        """
        names = {"store": store, "run": run, "job": dsl.PIPELINE_JOB_ID_PLACEHOLDER, "camera": camera}
        with dsl.ExitHandler(task(steps.finish, **names), name="run"):
            run_id = task(steps.ingest, source=source, footage=footage, holdout=holdout, config=config, **names).output
            with dsl.If(run_id != "", name="new-footage"):
                for step in steps.source_model, steps.score, steps.label, steps.train, steps.export, steps.evaluate:
                    run_id = task(step, store=store, run=run_id).outputs["Output"]
                passed = task(steps.gate, store=store, run=run_id).output
                with dsl.If(passed == True, name="passed"):  # noqa: E712
                    task(steps.report, store=store, run=task(steps.promote, store=store, run=run_id).output)
                with dsl.Else(name="not-passed"):
                    task(steps.report, store=store, run=run_id)

    return adapt


def compile_pipeline(out: Path, cluster: ClusterConfig | None = None) -> None:
    """Write the pipeline as KFP's YAML."""
    compiler.Compiler().compile(build_pipeline(cluster or ClusterConfig()), str(out))
