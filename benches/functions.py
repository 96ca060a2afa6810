"""Times hashdiff's SQL functions beside DuckDB's nearest, in nanoseconds a row on one thread.

    pip install duckdb
    benches/run functions

Each engine takes the max() of a function over a table in memory, and the best of three runs counts.
"""

import argparse
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb

RUNS = 3

# hashdiff's aggregate, and DuckDB's nearest.
QUERIES = [
    ("max(hashbytes('MD5', x))", "max(md5(x))"),
    ("max(hashbytes('SHA1', x))", "max(sha1(x))"),
    ("max(hashbytes('SHA2_256', x))", "max(sha256(x))"),
    ("max(hashbytes('SHA2_512', x))", "max(sha256(x))"),
    ("max(hashbytes('SHA1', nvarchar(x)))", "max(sha1(x))"),
    ("max(hash_key('dbt_utils', x))", "max(md5(x))"),
    ("max(hash_diff('automate_dv', x))", "max(md5(upper(trim(x))))"),
    ("max(row_checksum(x, algorithm => 'sha256'))", "max(sha256(x))"),
    ("max(row_checksum(x))", "max(hash(x))"),
    ("table_checksum(x)", "sum(hash(x))"),
    ("max(crc32(x))", "max(hash(x))"),
    ("max(crc64(x))", "max(hash(x))"),
    ("max(checksum(x))", "max(hash(x))"),
    ("checksum_agg(binary_checksum(x))", "bit_xor(hash(x))"),
]


@dataclass(frozen=True)
class Shape:
    """A column of text."""

    rows: int
    length: int
    distinct: int

    @property
    def is_dictionary(self) -> bool:
        return self.distinct < self.rows


SHAPES = {
    "short": Shape(rows=500_000, length=12, distinct=500_000),
    "long": Shape(rows=100_000, length=500, distinct=100_000),
    "short-dictionary": Shape(rows=1_000_000, length=12, distinct=200),
    "long-dictionary": Shape(rows=1_000_000, length=500, distinct=200),
}


def time_hashdiff(program: Path, data: Path, shape: Shape) -> list[float]:
    column = "arrow_cast(x, 'Dictionary(Int32, Utf8)')" if shape.is_dictionary else "x"
    statements = [
        f"CREATE EXTERNAL TABLE stored STORED AS PARQUET LOCATION '{data}'",
        f"CREATE TABLE t AS SELECT {column} AS x FROM stored",
        *(f"SELECT {ours} FROM t" for ours, _ in QUERIES for _ in range(RUNS)),
    ]
    shell = subprocess.run([program, "--threads", "1", "-c", *statements], capture_output=True, text=True, check=True)
    seconds = [float(found) for found in re.findall(r" in ([\d.]+) s", shell.stderr)[2:]]
    return [min(seconds[first : first + RUNS]) for first in range(0, len(seconds), RUNS)]


def time_duckdb(connection: duckdb.DuckDBPyConnection, aggregate: str, table: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        connection.execute(f"SELECT {aggregate} FROM {table}").fetchall()
        return time.perf_counter() - start

    return min(once() for _ in range(RUNS))


def compare(program: Path, name: str, folder: Path) -> None:
    shape, data = SHAPES[name], folder / f"{name}.parquet"
    connection = duckdb.connect(config={"threads": 1})
    text = f"left(repeat(md5((range % {shape.distinct})::VARCHAR), {shape.length // 32 + 1}), {shape.length})"
    connection.execute(f"CREATE TABLE t AS SELECT {text} AS x FROM range({shape.rows})")
    connection.execute(f"COPY t TO '{data}' (COMPRESSION uncompressed)")
    # DuckDB keeps a dictionary, and hashes it once, when it reads one from Parquet.
    table = f"'{data}'" if shape.is_dictionary else "t"
    peers = {peer: time_duckdb(connection, peer, table) for peer in {peer for _, peer in QUERIES}}
    print(f"\n| {name} | ns | DuckDB | ns | Times as fast |\n|---|---|---|---|---|")
    for (ours, peer), seconds in zip(QUERIES, time_hashdiff(program, data, shape), strict=True):
        our_time, peer_time = (each / shape.rows * 1e9 for each in (seconds, peers[peer]))
        print(f"| `{ours}` | {our_time:.0f} | `{peer}` | {peer_time:.0f} | {peer_time / max(our_time, 1):.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", dest="program", required=True, type=Path, help="a release build of hashdiff")
    parser.add_argument("--shapes", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.shapes:
            compare(arguments.program, name, Path(folder))


if __name__ == "__main__":
    main()
