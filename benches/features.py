"""Times each feature through the command line, SQL and Rust, beside the plain DuckDB statement for the same work.

    benches/run features [--rows 20000,1000000] [--only keyless,late]
    scripts/test-with-servers --run benches/run features --only postgres

hashdiff is timed as a whole process, and DuckDB inside this Python. Where both give a change set or a count, the two
must agree. Prints a Markdown table of median seconds.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
from feature_cases import OUTPUT, TABLE, Case, cases
from feature_data import Inputs

KINDS = ("inserted", "updated", "deleted")


def run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode > 1:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return done.stdout


def in_duckdb(statement: str) -> str:
    with duckdb.connect(config={"preserve_insertion_order": False}) as db:
        db.execute("SET enable_progress_bar = false")
        return str(db.execute(statement).fetchall()[0][0])


def ways(case: Case, binary: Path) -> dict[str, Callable[[], str]]:
    rust = binary.parent / "examples" / "through_rust"
    found: dict[str, Callable[[], str]] = {}
    if case.command:
        found["Command"] = lambda: run(binary, *case.command, "--json", "--quiet")
    if case.sql:
        found["SQL"] = lambda: run(binary, "--quiet", "--format", "csv", "-c", case.sql)
        found["Rust"] = lambda: run(rust, *(case.command or ("sql", case.sql)))
    if case.duckdb:
        found["DuckDB"] = lambda: in_duckdb(case.duckdb)
    return found


def rows_found(case: Case, printed: dict[str, str]) -> int:
    if not case.command:
        return int(printed["SQL"].splitlines()[1].split(",")[0])
    summary = json.loads(printed["Command"])
    return sum(summary[kind] for kind in KINDS) + (summary["updated"] if "scd2" in case.command else 0)


def measure(case: Case, binary: Path, runs: int) -> dict[str, float]:
    """Every run starts from a copy of the case's history, in the current folder."""
    found = ways(case, binary)
    seconds: dict[str, list[float]] = {way: [] for way in found}
    printed = {}
    for way in list(found) * runs:
        shutil.rmtree(TABLE, ignore_errors=True)
        Path(OUTPUT).unlink(missing_ok=True)
        if case.history:
            shutil.copytree(case.history, TABLE, copy_function=os.link)
        os.sync()
        started = time.perf_counter()
        printed[way] = found[way]()
        seconds[way].append(time.perf_counter() - started)
    if case.duckdb and case.same_rows and rows_found(case, printed) != int(printed["DuckDB"]):
        sys.exit(f"{case.name}: hashdiff finds {rows_found(case, printed)} rows, and DuckDB {printed['DuckDB']}")
    return {way: statistics.median(taken) for way, taken in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("--rows", default="20000,1000000", help="the sizes of the table, comma-separated")
    parser.add_argument("--only", default="", help="only the features whose names hold one of these words")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "hashdiff-benchmarks")
    options = parser.parse_args()
    binary, columns = options.bin.resolve(), ("Command", "SQL", "Rust", "DuckDB")
    for rows in map(int, options.rows.split(",")):
        folder = options.data.resolve() / f"features-{rows}"
        folder.mkdir(parents=True, exist_ok=True)
        print(f"\n| {rows:,} rows | {' | '.join(columns)} | Ratio |\n{'|---' * 6}|")
        with tempfile.TemporaryDirectory(dir=folder) as work:
            os.chdir(work)
            inputs = Inputs(folder, rows, lambda *words: run(binary, *words, "--quiet"))
            for name, make in cases(inputs).items():
                if any(word in name.lower() for word in options.only.lower().split(",")):
                    medians = measure(Case(name, **make()), binary, options.runs)
                    cells = (f"{medians[way]:.2f}" if way in medians else "" for way in columns)
                    ratio = f"{medians['DuckDB'] / next(iter(medians.values())):.1f}" if "DuckDB" in medians else ""
                    print(f"| {name} | {' | '.join(cells)} | {ratio} |", flush=True)
            os.chdir(folder)


if __name__ == "__main__":
    main()
