"""Times `hashdiff reconcile` beside reladiff's cross-database algorithm, between two PostgreSQL tables.

    pip install 'reladiff[postgresql]'
    scripts/test-with-servers --run python benches/reconcile.py --bin target/release/hashdiff

The tables are made in the server that HASHDIFF_TEST_POSTGRES names. Both tools must find every difference, and the best
of `--runs` runs counts. reladiff skips what it need not do here, and is timed with each of `--factors`: its default,
and one so large that a single pass finds segments small enough to download. The ratio is to the faster.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

DIFFERENCES = [0, 100, 50_000]
VALUES = ["customer", "amount", "status", "placed_at", "note"]
ROWS = """
    SELECT n::int8 AS id, (n::int8 * 7919 % 100000)::int4 AS customer,
           (n % 100000 / 100.0 + ({changed})::int)::numeric(12,2) AS amount,
           (ARRAY['new', 'paid', 'sent'])[1 + n % 3] AS status,
           TIMESTAMP '2026-01-01' + n * INTERVAL '1 s' AS placed_at, md5(n::text) AS note
    FROM generate_series(1, {rows}) AS n
"""


def execute(url: str, *statements: str) -> None:
    commands = [word for statement in statements for word in ("-c", statement)]
    subprocess.run(["psql", "-qX", "-v", "ON_ERROR_STOP=1", url, *commands], check=True)


def create(url: str, table: str, rows: int, differences: int) -> None:
    """Makes a table in which evenly scattered rows have another amount."""
    step = rows // max(differences, 1)
    changed = f"n % {step} = 0 AND n <= {step * differences}"
    execute(
        url,
        f"CREATE UNLOGGED TABLE {table} AS {ROWS.format(rows=rows, changed=changed)}",
        f"ALTER TABLE {table} ADD PRIMARY KEY (id)",
        f"VACUUM ANALYZE {table}",
    )


def hashdiff(program: Path, url: str, table: str) -> int:
    command = [str(program), "reconcile", f"{url}#bench_a", f"{url}#{table}", "--key", "id", "--json", "--quiet"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode > 1:
        raise SystemExit("hashdiff failed")
    result = json.loads(done.stdout)
    return int(result["inserted"] + result["updated"] + result["deleted"])


def reladiff(program: str, threads: int, factor: int, url: str, table: str) -> int:
    url = url.replace("postgres://", "postgresql://", 1)
    columns = [word for column in VALUES for word in ("-c", column)]
    options = ["-k", "id", *columns, "--algorithm", "hashdiff", "--threads", str(threads)]
    options += ["--bisection-factor", str(factor), "--assume-unique-key", "--skip-sort-results"]
    done = subprocess.run(
        [program, url, "bench_a", url, table, *options], stdout=subprocess.PIPE, text=True, check=True
    )
    return sum(line.startswith("+") for line in done.stdout.splitlines())


def best(run: Callable[[], int], expected: int, runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        if (found := run()) != expected:
            raise SystemExit(f"{found} differences were found, and there are {expected}")
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, required=True, help="a release build of hashdiff")
    parser.add_argument("--reladiff", default="reladiff", help="reladiff's program")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--threads", type=int, default=os.cpu_count() or 1, help="reladiff's threads for each table")
    parser.add_argument("--factors", type=int, nargs="+", default=[32, 1024], help="reladiff's bisection factors")
    arguments = parser.parse_args()
    url = os.environ["HASHDIFF_TEST_POSTGRES"]
    tools = [partial(hashdiff, arguments.bin.resolve())]
    tools += [partial(reladiff, arguments.reladiff, arguments.threads, factor) for factor in arguments.factors]
    ratios = []
    create(url, "bench_a", arguments.rows, 0)
    headings = "".join(f" reladiff, factor {factor}, s |" for factor in arguments.factors)
    print(f"| Differences | hashdiff, s |{headings} Times as fast |\n|{'---|' * (len(tools) + 2)}")
    for differences in (count for count in DIFFERENCES if count <= arguments.rows):
        table = f"bench_{differences}"
        create(url, table, arguments.rows, differences)
        times = [best(partial(tool, url, table), differences, arguments.runs) for tool in tools]
        ratios.append(min(times[1:]) / times[0])
        print(f"| {differences:,} |" + "".join(f" {figure:.1f} |" for figure in [*times, ratios[-1]]), flush=True)
        execute(url, f"DROP TABLE {table}")
    execute(url, "DROP TABLE bench_a")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f} times as fast")


if __name__ == "__main__":
    main()
