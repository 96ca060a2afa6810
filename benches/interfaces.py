"""Times one diff and one load through the command line, SQL and Rust, and on one thread.

    benches/run interfaces [--workloads customers,wide]
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from peers import execute, prepare
from workloads import WORKLOADS, Workload

Command = tuple[object, ...]


def commands(binary: Path, workload: Workload, data: Path, work: Path) -> dict[str, dict[str, Command]]:
    old, new = (data / f"day{day}.{workload.suffix}" for day in (0, 1))
    key, history, output = ",".join(workload.key), work / "history", work / "changes.parquet"
    diff = (binary, "diff", old, new, "--key", key, "--output", output)
    load = (binary, "load", new, "--into", history, "--as-of", "2026-01-02")
    return {
        "diff": {
            "command": diff,
            "sql": (binary, "-c", f"COPY (SELECT * FROM diff('{old}', '{new}', key => '{key}')) TO '{output}'"),
            "rust": (binary.parent / "examples" / "count_changes", old, new, key),
            "one thread": (*diff, "--threads", 1),
        },
        "load": {
            "command": load,
            "sql": (binary, "-c", f"CALL load('{new}', into => '{history}', as_of => '2026-01-02')"),
            "one thread": (*load, "--threads", 1),
        },
    }


def measure(binary: Path, workload: Workload, data: Path, runs: int) -> None:
    with tempfile.TemporaryDirectory(dir=data) as folder:
        work = Path(folder)
        first = ("load", data / f"day0.{workload.suffix}", "--key", ",".join(workload.key), "--as-of", "2026-01-01")
        execute(binary, *first, "--into", work / "first")
        for job, ways in commands(binary, workload, data, work).items():
            seconds: dict[str, list[float]] = {way: [] for way in ways}
            for way in list(ways) * runs:
                shutil.rmtree(work / "history", ignore_errors=True)
                shutil.copytree(work / "first", work / "history", copy_function=lambda old, new: Path(new).hardlink_to(old))
                seconds[way].append(execute(*ways[way])[1])
            medians = {way: statistics.median(taken) for way, taken in seconds.items()}
            cells = (f"{way} {median:.2f}s ({median / medians['command']:.2f})" for way, median in medians.items())
            print(f"{workload.name:10}{job:6}{'  '.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("--workloads", default="customers,wide,shuffled")
    parser.add_argument("--writer")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "hashdiff-benchmarks")
    options = parser.parse_args()
    for workload in (WORKLOADS[name] for name in options.workloads.split(",")):
        measure(options.bin, workload, prepare(workload, options.data, options.scale, 0, options.writer), options.runs)


if __name__ == "__main__":
    main()
