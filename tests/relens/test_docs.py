import json
import re
from pathlib import Path

from relens.config import describe, load_config

DOCS = Path(__file__).parents[2] / "docs"


def settings_table():
    rows = ["| key | `cpu` preset | `gpu`, where it differs | meaning |", "|---|---|---|---|"]
    for (key, cpu, meaning), (_, gpu, _) in zip(
        describe(load_config("cpu")), describe(load_config("gpu")), strict=True
    ):
        rows.append(f"| `{key}` | `{json.dumps(cpu)}` | {'' if gpu == cpu else f'`{gpu}`'} | {meaning} |")
    return "\n".join(rows)


def test_the_configuration_page_matches_the_config_classes():
    assert settings_table() in (DOCS / "configuration.md").read_text(), f"The table should be:\n{settings_table()}"


def test_the_kernel_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "kernels.md").read_text(), re.DOTALL)[1], names)
    assert (names["rows"].shape, names["pairs"].shape, names["loss"].shape) == ((64,), (64, 10), ())
