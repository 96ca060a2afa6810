"""Measures how the cost of each job grows with a table's rows and age, and what a few keys cost.

    benches/run growth --parts rows --scales 1,10 --workloads shuffled --memory-limit 1GiB
    benches/run growth --parts year
    scripts/test-with-servers --run benches/run growth --parts s3 --scales 0.1,1

rows  diff, load and integrate at each scale, with and without the limit; then a feed of 1,000 rows, and one key's rows
year  a snapshot a day, of which the last days are taken in turn with day 2 of a copy
s3    the requests that each job makes, counted by a relay in front of the test server

A scale of 1 is 5M rows. At 10, shuffled needs about 40 GB of disk. Bytes read are counted on Linux only.
No peak reads below that of this script, which its children inherit.
"""

import argparse
import datetime
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb
from peers import prepare
from relay import Relay
from workloads import WORKLOADS, Workload

FEED_ROWS = 1000
LAST_DAYS = 45  # several rounds of upkeep, which is part of the load that sets it off
Command = tuple[object, ...]
Step = tuple[str, Command, Callable[[str], bool]]


@dataclass
class Cost:
    seconds: float
    cpu: float
    user_cpu: float
    peak_mib: float
    read_mb: float


def measure(binary: Path, step: Step, *options: object) -> Cost:
    name, command, is_right = step
    os.sync()
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in (binary, *command, *options)], stdout=subprocess.PIPE, text=True)
    printed = process.stdout.read() if process.stdout else ""
    read = float("nan")
    if sys.platform == "linux":
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        read = int(Path(f"/proc/{process.pid}/io").read_text().split()[1])
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status or not is_right(printed):
        sys.exit(f"{name} failed or is wrong: {' '.join(map(str, command))}\n{printed}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_utime, usage.ru_maxrss / 1024, read / 1e6)


def counts(**expected: int) -> Callable[[str], bool]:
    return lambda printed: all(json.loads(printed)[name] == count for name, count in expected.items())


def day(number: int) -> datetime.date:
    return datetime.date(2020, 1, 1) + datetime.timedelta(number)


def load(source: object, work: object, number: int, *options: object) -> Command:
    return ("load", source, "--into", f"{work}/history", "--as-of", day(number), "--json", *options)


def integrate(work: object, *options: object) -> Command:
    return ("integrate", f"{work}/history", "--into", f"{work}/dimension", "--json", *options)


def query(name: str, sql: str, rows: int) -> Step:
    """The columns go through a checksum, so that all are read."""
    command = ("-c", f"SELECT 'rows=' || count(*) || ';', max(row_checksum(*)) FROM {sql}")
    return name, command, lambda printed: f"rows={rows};" in printed


def whole_tables(workload: Workload, data: Path, sources: object, work: object) -> Iterator[Step]:
    fates, key = json.loads((data / "expected.json").read_text()), ("--key", ",".join(workload.key))
    changes = counts(inserted=fates["insert"], updated=fates["update"], deleted=fates["delete"])
    first, ended = fates["same"] + fates["update"] + fates["delete"], fates["update"] + fates["delete"]
    old, new = (f"{sources}/day{number}.parquet" for number in (0, 1))
    yield "diff", ("diff", old, new, *key, "--json", "--output", f"{work}/changes.parquet"), changes
    yield "first load", load(old, work, 0, *key), counts(inserted=first)
    yield "first integrate", integrate(work), counts(opened=first)
    yield "load", load(new, work, 1), changes
    yield "integrate", integrate(work), counts(opened=ended + fates["insert"], closed=ended)


def few_keys(data: Path, work: object) -> Iterator[Step]:
    """Steps on the tables that `whole_tables` has left, whose key must be `id`."""
    with duckdb.connect() as db:
        # The rows that day 1 changed lie all over the table.
        changed = f"FROM '{data}/expected.parquet' WHERE _change = 'update' ORDER BY hash(id) LIMIT {FEED_ROWS}"
        db.execute(f"CREATE TABLE feed AS SELECT * EXCLUDE (_change) REPLACE (zip + 7 AS zip) {changed}")
        [(key, rows)] = db.execute("SELECT first(id), count(*) FROM feed").fetchall()
        unseen = "'new' || id" if isinstance(key, str) else "-1 - id"
        db.execute(f"COPY feed TO '{data}/updates.parquet'")
        db.execute(f"COPY (SELECT * REPLACE ({unseen} AS id) FROM feed) TO '{data}/inserts.parquet'")
    yield "feed of updates", load(data / "updates.parquet", work, 2, "--mode", "partial"), counts(updated=rows)
    yield "integrate them", integrate(work), counts(opened=rows, closed=rows)
    yield "feed of inserts", load(data / "inserts.parquet", work, 3, "--mode", "partial"), counts(inserted=rows)
    yield "integrate those", integrate(work), counts(opened=rows, closed=0)
    yield query("a key's history", f"history('{work}/history') WHERE id = {key!r}", 3)
    yield query("a key's latest", f"latest('{work}/history') WHERE id = {key!r}", 1)
    yield query("a key as of", f"as_of('{work}/history', '{day(0)}') WHERE id = {key!r}", 1)
    yield query("a key's versions", f"'{work}/dimension' WHERE id = {key!r}", 3)


def sizes(options: argparse.Namespace) -> Iterator[tuple[Workload, int, Path]]:
    for workload in (WORKLOADS[name] for name in options.workloads.split(",")):
        for scale in map(float, options.scales.split(",")):
            yield workload, int(workload.rows * scale), prepare(workload, options.data, scale, 0)


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def report(name: str, cost: Cost, remark: str) -> None:
    figures = f"{cost.seconds:7.2f} s {cost.cpu:7.2f} CPU s {cost.peak_mib:6.0f} MiB {cost.read_mb:9.1f} MB read"
    print(f"  {name:18}{figures}  {remark}", flush=True)


def measure_rows(options: argparse.Namespace) -> None:
    smallest: dict[tuple[str, str], float] = {}
    for workload, rows, data in sizes(options):
        print(f"{workload.name}, {rows:,} rows")
        unlimited: dict[str, float] = {}
        with tempfile.TemporaryDirectory(dir=data) as work:
            for step in whole_tables(workload, data, data, work):
                cost = measure(options.bin, step)
                unlimited[step[0]], each = cost.seconds, cost.seconds / rows
                ratio = each / smallest.setdefault((workload.name, step[0]), each)
                report(step[0], cost, f"{each * 1e9:.0f} ns a row, {ratio:.2f} times that at the first scale")
            measure(options.bin, ("making room", ("compact", f"{work}/dimension", "--retain", 0, "--json"), counts()))
            stored = megabytes(Path(work, "history"))
            for step in few_keys(data, work) if workload.key == ("id",) else ():
                cost = measure(options.bin, step)
                shares = f"{cost.seconds / unlimited['load']:.1%} of a load's time, {cost.read_mb / stored:.2%}"
                report(step[0], cost, f"{shares} of the history's {stored:.0f} MB")
        if options.memory_limit != "none":
            print(f"{workload.name}, {rows:,} rows, --memory-limit {options.memory_limit}")
            with tempfile.TemporaryDirectory(dir=data) as work:
                for step in whole_tables(workload, data, data, work):
                    cost = measure(options.bin, step, "--memory-limit", options.memory_limit)
                    report(step[0], cost, f"{cost.seconds / unlimited[step[0]]:.2f} times the unlimited time")


def snapshots(rows: int, folder: Path) -> Iterator[Path]:
    """A snapshot for each day, in which 2% of the rows change, a few come and as many go."""
    db, turnover = duckdb.connect(), rows // 2000
    db.execute("SET enable_progress_bar = false")
    db.execute(f"CREATE VIEW ids AS SELECT range AS i FROM range({rows + 1000 * turnover})")
    db.execute(f"CREATE TABLE population AS {WORKLOADS['customers'].select}")
    for number in range(1000):
        path, first = folder / f"day{min(number, 2)}.parquet", number * turnover
        db.execute(f"UPDATE population SET zip = zip + 1 WHERE hash(i * 1009 + {number}) % 50 = 0")
        db.execute(f"COPY (SELECT * EXCLUDE (i) FROM population WHERE i >= {first} AND i < {first + rows}) TO '{path}'")
        yield path


def age_by_a_day(folder: Path) -> None:
    """Upkeep then removes old files as it would over a real year."""
    for file in folder.rglob("*"):
        then = file.stat().st_mtime - 24 * 3600
        os.utime(file, (then, then))


def measure_year(options: argparse.Namespace) -> None:
    rows, kept = options.year_rows, options.integrate_options.split()

    def run_day(source: Path, work: Path, number: int, reads: bool) -> dict[str, Cost]:
        steps: list[Step] = [
            ("load", load(source, work, number, "--key", "id"), counts(deleted=rows // 2000 if number else 0)),
            ("integrate", integrate(work, *kept), counts(retracted=0)),
            query("latest()", f"latest('{work}/history')", rows),
        ]
        return {step[0]: measure(options.bin, step) for step in steps[: 2 + reads]}

    with tempfile.TemporaryDirectory(dir=options.data) as folder:
        root, young, old = Path(folder), [], []
        for number, source in zip(range(options.days), snapshots(rows, root)):
            is_measured = number >= max(options.days - LAST_DAYS, 2)
            costs = run_day(source, root / "old", number, is_measured)
            age_by_a_day(root / "old")
            if number == 0:
                shutil.copytree(root / "old", root / "first")
            if is_measured:
                shutil.copytree(root / "first", root / "young")
                young.append(run_day(root / "day1.parquet", root / "young", 1, True))
                old.append(costs)
                # Not just before a step, which would find the freed memory faster to touch than fresh.
                shutil.rmtree(root / "young")
        print(f"{rows:,} rows: day 2, and the last {len(old)} of {options.days} days")
        for job in old[0]:
            for unit in ("seconds", "cpu", "user_cpu"):
                before, after = ([getattr(costs[job], unit) for costs in days] for days in (young, old))
                cells = (
                    f"{average.__name__} {average(before):.3f} {average(after):.3f} ({average(after) / average(before):.2f})"
                    for average in (statistics.median, statistics.mean)
                )
                print(f"  {job:10}{unit:10}{'  '.join(cells)}  most {max(after):.3f}")


def measure_s3(options: argparse.Namespace) -> None:
    if "HASHDIFF_TEST_S3" not in os.environ:
        sys.exit("this needs the test server: run it through scripts/test-with-servers --run")
    relay = Relay(os.environ["AWS_ENDPOINT_URL"])
    os.environ["AWS_ENDPOINT_URL"] = relay.url
    for workload, rows, data in sizes(options):
        print(f"{workload.name}, {rows:,} rows, with the snapshots and the tables on S3")
        work = f"{os.environ['HASHDIFF_TEST_S3']}/growth-{os.getpid()}-{workload.name}-{rows}"
        for name in ("day0.parquet", "day1.parquet"):
            relay.upload(data / name, f"{work}/{name}")
        for step in (*whole_tables(workload, data, work, work), *(few_keys(data, work) if workload.key == ("id",) else ())):
            measure(options.bin, step)
            print(f"  {step[0]:18}{relay.take_tally()}", flush=True)


PARTS = {"rows": measure_rows, "year": measure_year, "s3": measure_s3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("--parts", default="rows,year")
    parser.add_argument("--workloads", default="shuffled")
    parser.add_argument("--scales", default="1,10")
    parser.add_argument("--memory-limit", default="1GiB", help="or 'none'")
    parser.add_argument("--year-rows", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=365, choices=range(3, 1001), metavar="3..1000")
    parser.add_argument("--integrate-options", default="", help="for the year, such as '--scd1 email'")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "hashdiff-benchmarks")
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    for part in options.parts.split(","):
        PARTS[part](options)


if __name__ == "__main__":
    main()
