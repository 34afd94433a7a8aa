"""Batches that leave a term with nothing to work on."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

MODELS_AND_METHODS = [
    "one-stage source-only",
    "one-stage dagtl",
    "one-stage dab",
    "one-stage auto",
    "faster-rcnn dagtl",
    "ssd dagtl",
    "classifier dagtl",
    "classifier auto",
]
CASES = ["no boxes", "no pseudo-labels", "no area", "absent class", "identical domains", "all crowd", "blank images"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """From one process alone, and from two ranks where the case is the first rank's only and then both ranks'."""
    folder = tmp_path_factory.mktemp("ranks")
    command = [sys.executable, Path(__file__).with_name("degenerate_steps.py"), folder]
    command += [json.dumps(MODELS_AND_METHODS), json.dumps(CASES)]
    processes = [subprocess.Popen([*command, rank, ranks]) for rank, ranks in ("01", "02", "12")]
    try:
        assert [process.wait(240) for process in processes] == [0, 0, 0]  # A hung rank runs out of time.
    finally:
        for process in processes:
            process.kill()
    return [json.loads((folder / name).read_text()) for name in ("0-1", "0-2", "1-2")]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("setup", MODELS_AND_METHODS)
def test_losses_and_gradients_are_finite_and_ranks_agree(results, setup, case):
    alone, first, second = (result[f"{setup}, {case}"] for result in results)
    assert all(step["finite"] for step in [*alone, *first, *second])
    assert first == second
    assert len(first) == 2
