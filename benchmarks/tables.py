"""Results as Markdown."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)
