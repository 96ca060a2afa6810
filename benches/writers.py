"""The same snapshots as other programs write them."""

import shutil
from collections.abc import Callable
from pathlib import Path


def with_pyarrow(compression: str, group_rows: int | None) -> Callable[[Path, Path], None]:
    def write(source: Path, target: Path) -> None:
        import pyarrow.parquet as pq

        table = pq.read_table(source)
        rows = len(table) if group_rows == 0 else group_rows
        pq.write_table(table, target, compression=compression, row_group_size=rows)

    return write


def with_polars(source: Path, target: Path) -> None:
    import polars as pl

    pl.read_parquet(source).write_parquet(target)


# The libraries are imported late, because every timed process inherits the peak memory of this one.
WRITERS: dict[str, Callable[[Path, Path], None]] = {
    "pyarrow": with_pyarrow("snappy", None),
    "pyarrow-zstd": with_pyarrow("zstd", None),
    "small-groups": with_pyarrow("snappy", 10_000),
    "one-group": with_pyarrow("snappy", 0),
    "polars": with_polars,
}


def rewritten(folder: Path, writer: str) -> Path:
    """A copy of a workload's folder whose snapshots `writer` has written, made once."""
    copy = folder.with_name(f"{folder.name}-{writer}")
    if not (copy / "expected.json").exists():
        copy.mkdir(exist_ok=True)
        for name in ("day0.parquet", "day1.parquet"):
            WRITERS[writer](folder / name, copy / name)
        for name in ("expected.parquet", "expected.json"):
            shutil.copy(folder / name, copy)
    return copy
