"""Runs the Parquet workloads on a scheduler and two executors on loopback, and measures what a row costs.

    benches/run cluster --scale 0.2 --kills
    scripts/test-with-servers --run benches/run cluster --scale 0.02 --s3

Every result must equal that of one process, and the true changes. It needs Linux, for the servers' CPU time.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow.fs
from recount import check_rows, check_table, require
from workloads import WORKLOADS, Workload, build

TASK = re.compile(r"(fingerprint|match|take): (\d+) rows, (\d+) shuffled bytes")
PARQUET = [name for name, workload in WORKLOADS.items() if workload.suffix == "parquet"]


@dataclass
class Process:
    child: subprocess.Popen[bytes]
    log: Path

    def seconds(self) -> float:
        user, system = Path(f"/proc/{self.child.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def tasks(self) -> list[tuple[str, int, int]]:
        return [(stage, int(rows), int(size)) for stage, rows, size in TASK.findall(self.log.read_text())]

    def await_true(self, holds: Callable[[], object]) -> None:
        while not holds():
            require(self.child.poll() is None, f"{self.child.args!r} ended:\n{self.log.read_text()}")
            time.sleep(0.002)


@dataclass
class Bench:
    program: Path
    work: Path
    processes: ExitStack

    def start(self, *arguments: object) -> Process:
        log = self.work / f"{uuid.uuid4()}.log"
        with log.open("wb") as file:
            child = subprocess.Popen([self.program, *map(str, arguments)], stdout=file, stderr=file)
        self.processes.enter_context(child)
        self.processes.callback(child.kill)
        return Process(child, log)

    def serve(self, *arguments: object) -> Process:
        server = self.start(*arguments)
        server.await_true(lambda: re.search("is ready at .*\n", server.log.read_text()))
        return server

    def run(self, *arguments: object) -> tuple[str, float]:
        """What a command prints, and its CPU seconds."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        out = subprocess.run([self.program, *map(str, arguments), "--quiet"], stdout=subprocess.PIPE, text=True, check=True).stdout
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return out, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def contents(self, table: str) -> str:
        return self.run("-c", f"SELECT table_checksum(*) FROM {table}")[0]


@dataclass
class Cluster:
    option: str
    scheduler: Process
    executors: list[Process]

    def seconds(self) -> float:
        return sum(server.seconds() for server in [self.scheduler, *self.executors])


@contextmanager
def cluster_of_two(program: Path) -> Iterator[tuple[Bench, Cluster]]:
    with tempfile.TemporaryDirectory() as work, ExitStack() as processes:
        bench = Bench(program, Path(work), processes)
        scheduler = bench.serve("scheduler", "--port", 0)
        option = "--scheduler=" + re.findall(r"df://\S+", scheduler.log.read_text())[0]
        executors = [bench.serve("executor", option, "--threads", 1, "--work-dir", work) for _ in range(2)]
        yield bench, Cluster(option, scheduler, executors)


def upload(data: Path) -> str:
    place = f"{os.environ['HASHDIFF_TEST_S3']}/{uuid.uuid4()}"
    store = pyarrow.fs.S3FileSystem(
        access_key=os.environ["AWS_ACCESS_KEY_ID"],
        secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
        region=os.environ["AWS_REGION"],
        endpoint_override=os.environ["AWS_ENDPOINT_URL"],
    )
    for name in ("day0.parquet", "day1.parquet"):
        with store.open_output_stream(f"{place.removeprefix('s3://')}/{name}") as stream:
            stream.write((data / name).read_bytes())
    return place


def load(workload: Workload, sources: object, day: int, into: object) -> list[object]:
    return ["load", f"{sources}/day{day}.parquet", "--into", into, "--key", ",".join(workload.key), "--as-of", f"2026-01-0{day + 1}", "--json"]


def measure(program: Path, workload: Workload, data: Path, on_s3: bool) -> None:
    with cluster_of_two(program) as (bench, cluster):
        sources = upload(data) if on_s3 else str(data)
        tables = sources if on_s3 else str(bench.work)

        def both(job: str, command: Callable[[str], list[object]]) -> None:
            expected, alone = bench.run(*command("model"))
            seen, before = [len(executor.tasks()) for executor in cluster.executors], cluster.seconds()
            actual, client = bench.run(*command("history"), cluster.option)
            servers = cluster.seconds() - before
            require(json.loads(actual) == json.loads(expected), f"the cluster found {actual}, and one process {expected}")
            tasks = [executor.tasks()[count:] for executor, count in zip(cluster.executors, seen)]
            read = [sum(rows for stage, rows, _ in own if stage == "fingerprint") for own in tasks]
            rows, shuffled = sum(read), sum(size for own in tasks for *_, size in own)
            shares = " / ".join(f"{100 * part / rows:.0f}" for part in read)
            costs = " | ".join(f"{1e6 * seconds / rows:.2f}" for seconds in (servers, client, alone))
            print(f"| {workload.name} | {job} | {rows:,} | {shares} | {shuffled / rows:.1f} | {costs} |", flush=True)

        diff: list[object] = ["diff", f"{sources}/day0.parquet", f"{sources}/day1.parquet", "--key", ",".join(workload.key), "--json"]
        both("diff", lambda name: [*diff, "--output", bench.work / f"{name}.parquet"])
        both("first load", lambda name: load(workload, sources, 0, f"{tables}/{name}"))
        both("load", lambda name: load(workload, sources, 1, f"{tables}/{name}"))
        for table in (f"'{bench.work}/{{}}.parquet'", f"changes('{tables}/{{}}')"):
            require(bench.contents(table.format("history")) == bench.contents(table.format("model")), f"{table} differs")
        bench.run("verify", f"{tables}/history")
        check_rows(pl.scan_parquet(bench.work / "history.parquet"), data)
        if not on_s3:
            history = pl.scan_delta(f"{tables}/history")
            check_table("load", history, data)
            check_rows(history.filter(pl.col("_as_of").dt.day() == 2), data)


def kill(program: Path, workload: Workload, data: Path, victim: str, stage: str) -> None:
    """Kills the client or an executor as soon as that executor has finished a task of `stage`."""
    with cluster_of_two(program) as (bench, cluster):
        model, history = bench.work / "model", bench.work / "history"
        for day, into in ((0, model), (1, model), (0, history)):
            bench.run(*load(workload, data, day, into))
        before, executor = bench.contents(f"changes('{history}')"), cluster.executors[0]
        client = bench.start(*load(workload, data, 1, history), cluster.option, "--partitions", 32)
        client.await_true(lambda: any(task[0] == stage for task in executor.tasks()))
        (client if victim == "client" else executor).child.kill()
        start, was_committed = time.perf_counter(), (history / "_delta_log" / f"{1:020}.json").exists()
        require(not was_committed, "the load ended before the kill; raise --scale")
        status = client.child.wait()
        waited = time.perf_counter() - start
        if victim == "client":
            require(bench.contents(f"changes('{history}')") == before, "the table has changed")
            bench.run(*load(workload, data, 1, history), cluster.option)
        else:
            require(status == 0, client.log.read_text())
        require(bench.contents(f"changes('{history}')") == bench.contents(f"changes('{model}')"), "the table is wrong")
        check_table("load", pl.scan_delta(str(history)), data)
        bench.run("verify", history)
        print(f"{victim} killed in {stage}: the client ended {waited:.1f} s later, and the table is right", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True, help="hashdiff, beside which is hashdiff-cluster")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "hashdiff-benchmarks")
    parser.add_argument("--workloads", default=",".join(PARQUET))
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--s3", action="store_true", help="keep sources and tables in the bucket of HASHDIFF_TEST_S3")
    parser.add_argument("--kills", action="store_true", help="also kill an executor, and the client, in each stage")
    arguments = parser.parse_args()
    program = arguments.bin.with_name("hashdiff-cluster").resolve()
    workloads = [WORKLOADS[name] for name in arguments.workloads.split(",")]
    folders = [build(workload, arguments.data.resolve(), arguments.scale) for workload in workloads]
    print("| Workload | Job | Rows read | By executor, % | Shuffled, bytes | Cluster, µs | Client, µs | One process, µs |")
    print("|---" * 8 + "|")
    for workload, data in zip(workloads, folders):
        measure(program, workload, data, arguments.s3)
    for victim in ("executor", "client") if arguments.kills else ():
        for stage in ("fingerprint", "match", "take"):
            kill(program, workloads[-1], folders[-1], victim, stage)


if __name__ == "__main__":
    main()
