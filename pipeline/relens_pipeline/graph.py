"""The one pipeline definition."""

from pathlib import Path
from typing import Any

from kfp import compiler, dsl

from relens_components import steps
from relens_components.processes import ALLOCATOR


def build_pipeline(image: str = steps.DEFAULT_IMAGE) -> Any:
    def task(component: Any, **inputs: Any) -> dsl.PipelineTask:
        # KFP's cache key does not cover what a path holds. The steps reuse results by content themselves.
        made = component(**inputs).set_caching_options(False).set_container_image(image)
        for name, value in ALLOCATOR.items():
            made.set_env_variable(name, value)
        return made

    @dsl.pipeline(name="relens-adapt")
    def adapt(
        store: str, camera: str, source: str, footage: list, holdout: str = "", config: str = "{}", run: str = ""
    ) -> None:
        """Adapt a vehicle detector to a new camera, and promote it if it passes the gate.

        Args:
            store: Where snapshots, runs and models are kept.
            camera: The camera's name.
            source: The labelled data set.
            footage: The camera's images and videos.
            holdout: Labelled frames of the camera, for the gate alone.
            config: The settings, as JSON.
            run: The run's id. If empty, one is made.
        """
        inputs = {"camera": camera, "source": source, "footage": footage, "holdout": holdout, "config": config}
        run_id = task(steps.ingest, store=store, run=run, **inputs).outputs["Output"]
        for step in steps.source_model, steps.score, steps.label, steps.train, steps.export, steps.evaluate:
            run_id = task(step, store=store, run=run_id).outputs["Output"]
        passed = task(steps.gate, store=store, run=run_id).output
        with dsl.If(passed == True, name="passed"):  # noqa: E712
            task(steps.report, store=store, run=task(steps.promote, store=store, run=run_id).output)
        with dsl.Else(name="not-passed"):
            task(steps.report, store=store, run=run_id)

    return adapt


def compile_pipeline(out: Path, image: str | None = None) -> None:
    """Write the pipeline as KFP's YAML, with every step running in `image`."""
    compiler.Compiler().compile(build_pipeline(image or steps.DEFAULT_IMAGE), str(out))
