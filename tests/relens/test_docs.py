import json
import pkgutil
import re
from pathlib import Path

from relens.config import describe, load_config
from relens_pipeline.fleet.file import read_fleet

DOCS = Path(__file__).parents[2] / "docs"


def settings_table():
    rows = ["| key | `cpu` preset | where it differs | meaning |", "|---|---|---|---|"]
    others = {
        "gpu": load_config("gpu"),
        "dab and dagtl": load_config("cpu", method="dab"),
        "classifier": load_config("cpu", task="classify"),
    }
    for (key, cpu, meaning), *theirs in zip(*map(describe, [load_config("cpu"), *others.values()]), strict=True):
        values = zip(others, (value for _, value, _ in theirs), strict=True)
        differences = "; ".join(f"{name}: `{value}`" for name, value in values if value != cpu and key != "method")
        rows.append(f"| `{key}` | `{json.dumps(cpu)}` | {differences} | {meaning} |")
    return "\n".join(rows)


def test_the_configuration_page_matches_the_config_classes():
    assert settings_table() in (DOCS / "configuration.md").read_text(), f"The table should be:\n{settings_table()}"


def test_the_code_beside_each_equation_exists():
    names = re.findall(r"`((?:methods|models|steps|training)\.[\w.]+)`", (DOCS / "methods.md").read_text())
    assert len(names) > 20
    assert all(callable(pkgutil.resolve_name(f"relens.{name}")) for name in names)


def test_the_python_pages_functions_exist():
    names = re.findall(r"`(relens\w*\.[\w.]+)`", (DOCS / "python.md").read_text())
    assert len(names) > 15 and all(callable(pkgutil.resolve_name(name)) for name in names)


def test_the_example_fleet_reads(tmp_path):
    (tmp_path / "fleet.yaml").write_text(
        re.search(r"```yaml\n(.*?)```", (DOCS / "retraining.md").read_text(), re.DOTALL)[1]
    )
    fleet = read_fleet(tmp_path / "fleet.yaml")
    assert (fleet.cameras["toll"].holdout, fleet.cameras["toll"].cron) == (
        str(tmp_path / "toll-holdout.zip"),
        "0 2 * * *",
    )


def test_the_kernel_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "kernels.md").read_text(), re.DOTALL)[1], names)
    assert (names["rows"].shape, names["pairs"].shape, names["loss"].shape) == ((64,), (64, 10), ())
