"""The inputs of features.py: a table of shipments on three days, in several shapes. Each is made on first use."""

import os
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import duckdb
from workloads import pick, text

# Each day, 3% of the rows get another weight, and one in 500 is missing.
IDS = "(SELECT range AS i FROM range({rows}) WHERE hash(range * 3 + {day}) % 500 > 0)"
WEIGHT = f"{pick(21, 10**6)} / 97.0 + (hash(i * 5 + {{day}}) % 67 = 0)::INTEGER AS weight"
PLAIN = f"""i * 3 AS id, 'SH-' || {text(22, 10**9, 10)} AS tracking, {pick(23, 400000)} AS customer,
    ['Booked', 'In transit', 'At customs', 'Delivered'][1 + {pick(24, 4)}] AS status, upper({text(25, 900, 5)}) AS port,
    {WEIGHT}, ({pick(26, 10**6)} / 100)::DECIMAL(10, 2) AS price, {pick(27, 40)}::SMALLINT AS parcels,
    TIMESTAMP '2024-01-01' + to_seconds(i * 7) AS booked,
    CASE WHEN {pick(28, 3)} = 0 THEN 'Leave at ' || {text(29, 50000, 18)} END AS note"""
NESTED = f"""i * 3 AS id, {WEIGHT}, {{{{'street': {text(30, 10**6, 14)}, 'zip': {pick(31, 99999)}}}}} AS address,
    [{{{{'item': hash(i + n) % 9999, 'count': n}}}} FOR n IN range({pick(32, 6)})] AS lines,
    MAP {{{{'carrier': {text(33, 20, 6)}, 'lane': {text(34, 500, 8)}}}}} AS labels"""
LONG = f"i * 3 AS id, {WEIGHT}, array_to_string([md5((i + n * n)::VARCHAR) FOR n IN range(20 + {pick(35, 200)})], ' ') AS body"
MANY = f"i * 3 AS id, {WEIGHT}, " + ", ".join(
    f"{(pick(n, 5000), text(n, 30, 6), pick(n, 10**6) + ' / 8')[n % 3]} AS c{n}" for n in range(998)
)
# The columns, and how many times fewer rows than the plain table has.
SHAPES = {"plain": (PLAIN, 1), "nested": (NESTED, 2), "long": (LONG, 40), "many": (MANY, 50)}
SMALL_FILES = 5000


def time_of(day: int) -> str:
    return f"2026-01-0{day + 1}"


class Inputs:
    """Sources are kept in `folder`. Histories are made in the current one, since they depend on the binary."""

    def __init__(self, folder: Path, rows: int, hashdiff: Callable[..., str]) -> None:
        self.folder, self.rows, self.hashdiff = folder, rows, hashdiff
        self.history = cache(self._history)

    def _made(self, name: str, make: Callable[[Path], object]) -> str:
        path = self.folder / name
        if not path.exists():
            make(unfinished := path.with_name(f"unfinished-{name}"))
            unfinished.rename(path)
        return str(path)

    def query(self, name: str, query: str, options: str = "") -> str:
        db = duckdb.connect()
        db.execute("SET enable_progress_bar = false")
        return self._made(name, lambda path: db.execute(f"COPY ({query}) TO '{path}' {options}"))

    def day(self, day: int, shape: str = "plain", suffix: str = "parquet") -> str:
        columns, divisor = SHAPES[shape]
        query = f"SELECT {columns} FROM {IDS}".format(day=day, rows=self.rows // divisor)
        return self.query(f"{shape}{day}.{suffix}", query)

    def small_files(self, day: int) -> str:
        def split(source: str, path: Path) -> None:
            import pyarrow.parquet as pq

            table = pq.read_table(source)
            path.mkdir(exist_ok=True)
            length = max(-(-len(table) // SMALL_FILES), 100)
            for start in range(0, len(table), length):
                pq.write_table(table.slice(start, length), path / f"{start:09}.parquet")

        return self._made(f"files{day}", partial(split, self.day(day))) + "/*.parquet"

    def postgres(self, day: int) -> str:
        url, table = os.environ["HASHDIFF_TEST_POSTGRES"], f"shipments_{self.rows}_{day}"
        columns = """id int8, tracking text, customer int8, status text, port text, weight float8, price numeric(10, 2),
            parcels int2, booked timestamp, note text"""
        statements = (
            "SET client_min_messages = warning",
            f"DROP TABLE IF EXISTS {table}",
            f"CREATE UNLOGGED TABLE {table} ({columns})",
            f"\\copy {table} FROM '{self.day(day, suffix='csv')}' CSV HEADER",
            f"VACUUM ANALYZE {table}",
        )
        subprocess.run(["psql", "-qX", url, *(word for it in statements for word in ("-c", it))], check=True)
        return f"{url}#{table}"

    def _history(self, days: tuple[int, ...], *options: str) -> str:
        path = f"history-{'-'.join(map(str, days + options))}"
        for day in days:
            self.hashdiff("load", self.day(day), "--into", path, "--key", "id", "--as-of", time_of(day), *options)
        return path

    def stored_changes(self) -> str:
        """The rows of the three-day history, for DuckDB."""
        query = f"SELECT * FROM changes('{self.history((0, 1, 2))}')"
        self._made("stored.parquet", lambda path: self.hashdiff("-c", f"COPY ({query}) TO '{path}'"))
        return self.query("changes.parquet", f"FROM '{self.folder}/stored.parquet'")
