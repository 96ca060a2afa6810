"""What features.py times: each feature as a command, as SQL, and as the DuckDB statement that a user would write."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import duckdb
from feature_data import Inputs, time_of

OUTPUT, TABLE = "output.parquet", "table"
TEXT = ("tracking", "status", "port", "note")
Fields = dict[str, Any]


@dataclass
class Case:
    name: str
    command: tuple[str, ...] = ()
    sql: str = ""
    duckdb: str = ""
    history: str = ""  # copied to TABLE before each run
    same_rows: bool = True  # whether DuckDB's count is that of our changes


def flags(options: dict[str, str | bool]) -> tuple[str, ...]:
    pairs = ((f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])) for name, value in options.items())
    return tuple(word for pair in pairs for word in pair)


def named(options: dict[str, str | bool]) -> str:
    return "".join(f", {name} => " + ("true" if value is True else f"'{value}'") for name, value in options.items())


def values_of(source: str) -> list[str]:
    return [name for name, *_ in duckdb.connect().execute(f"DESCRIBE FROM '{source}'").fetchall() if name != "id"]


def saved(query: str) -> str:
    return f"COPY ({query}) TO '{OUTPUT}'"


def joined(old: str, new: str, select: str = "", compared: Callable[[str, str], str] = lambda _, cell: cell) -> str:
    values = values_of(old)
    select = select or ", ".join(f"if(n.id IS NULL, o.{c}, n.{c}) AS {c}" for c in ["id", *values])
    differs = " OR ".join(f"{compared(c, f'o.{c}')} IS DISTINCT FROM {compared(c, f'n.{c}')}" for c in ["id", *values])
    return f"""SELECT {select}, CASE WHEN o.id IS NULL THEN 'insert' WHEN n.id IS NULL THEN 'delete' ELSE 'update' END
        AS _change FROM '{old}' o FULL JOIN '{new}' n ON o.id = n.id WHERE {differs}"""


def diff(old: str, new: str, statement: str | None = None, verb: str = "diff", **options: str | bool) -> Fields:
    statement = joined(old, new) if statement is None else statement
    return {
        "command": (verb, old, new, "--output", OUTPUT, *flags(options)),
        "sql": saved(f"SELECT * FROM {verb}('{old}', '{new}'{named(options)})"),
        "duckdb": statement and saved(statement),
    }


def load(history: str, source: str, statement: str = "", **options: str | bool) -> Fields:
    return {
        "command": ("load", source, "--into", TABLE, *flags(options)),
        "sql": f"CALL load('{source}', into => '{TABLE}'{named(options)})",
        "duckdb": statement and saved(statement),
        "history": history,
    }


def diff_cases(inputs: Inputs) -> dict[str, Callable[[], Fields]]:
    def plain(statement: Callable[[str, str], str] = joined, **options: Any) -> Fields:
        old, new = inputs.day(0), inputs.day(1)
        return diff(old, new, statement(old, new), **options)

    def normalised(function: str, columns: tuple[str, ...], **options: str | bool) -> Fields:
        return plain(partial(joined, compared=lambda c, cell: function.format(cell) if c in columns else cell), key="id", **options)

    def of(source: Callable[[int], str], **more: Any) -> Callable[[], Fields]:
        return lambda: diff(source(0), source(1), key="id", **more)

    def scd2(old: str, new: str) -> str:
        return f"""WITH c AS ({joined(old, new, "o AS closed, n AS opened")})
            SELECT opened.*, 'open' AS _action, _change FROM c WHERE _change <> 'delete'
            UNION ALL SELECT closed.*, 'close', _change FROM c WHERE _change <> 'insert'"""

    def keyless(old: str, new: str) -> str:
        return f"(FROM '{old}' EXCEPT ALL FROM '{new}') UNION ALL (FROM '{new}' EXCEPT ALL FROM '{old}')"

    found: dict[str, Callable[[], Fields]] = {
        "`diff`": partial(plain, key="id"),
        "`--exact`": partial(plain, key="id", exact=True),
        "`--emit pairs`": partial(plain, partial(joined, select="o AS before, n AS after"), key="id", emit="pairs"),
        "`--emit scd2`": partial(plain, scd2, key="id", emit="scd2"),
        "Keyless": partial(plain, keyless),
        "`--trim`": partial(normalised, "trim({})", TEXT, trim=True),
        "`--fold-case`": partial(normalised, "lower({})", TEXT, fold_case=True),
        "`--empty-as-null`": partial(normalised, "nullif({}, '')", TEXT, empty_as_null=True),
        "`--round`": partial(normalised, "round({}, 1)", ("weight",), round="weight=1"),
        "`reconcile`": partial(plain, key="id", verb="reconcile"),
        "Nested columns": of(partial(inputs.day, shape="nested")),
        "Long text": of(partial(inputs.day, shape="long")),
        "1,000 columns": of(partial(inputs.day, shape="many")),
        "Small files": of(inputs.small_files),
        "JSON Lines": of(partial(inputs.day, suffix="jsonl")),
        "CSV with gzip": of(partial(inputs.day, suffix="csv.gz")),
    }
    if "HASHDIFF_TEST_POSTGRES" in os.environ:
        found["PostgreSQL"] = of(inputs.postgres, statement="")
    return found


def load_cases(inputs: Inputs) -> dict[str, Callable[[], Fields]]:
    def against_hashes(source: str, function: str, join: str, columns: str = "n.*") -> str:
        """The changes from a file that holds day 0 with a hash of each row."""
        row = f"row({', '.join(values_of(inputs.day(0)))})"
        digest = f"hash({row})" if function == "hash" else f"{function}({row}::VARCHAR)"
        held = inputs.query(f"held-{function}.parquet", f"SELECT *, {digest} AS _hash FROM '{inputs.day(0)}'")
        return f"""SELECT {columns}, o.id AS _old FROM (SELECT *, {digest} AS _hash FROM '{source}') n
            {join} JOIN '{held}' o ON o.id = n.id WHERE o._hash IS DISTINCT FROM n._hash"""

    def snapshot(algorithm: str, function: str) -> Fields:
        history, source = inputs.history((0,), "--algorithm", algorithm), inputs.day(1)
        return load(history, source, against_hashes(source, function, "FULL"), as_of=time_of(1))

    def some_rows(mode: str, extra: str) -> Fields:
        source = inputs.query(f"feed-{mode}.parquet", f"SELECT *{extra} FROM '{inputs.day(1)}' WHERE hash(id) % 10 = 0")
        statement = against_hashes(source, "hash", "LEFT")
        return load(inputs.history((0,)), source, statement, as_of=time_of(1), mode=mode)

    def imported() -> Fields:
        source = inputs.query("scd2.parquet", f"""SELECT * EXCLUDE (_change, _checksum, _as_of, _load_id),
            _as_of AS _valid_from, lead(_as_of) OVER (PARTITION BY id ORDER BY _as_of) AS _valid_to
            FROM '{inputs.stored_changes()}' QUALIFY _change <> 'delete'""")
        statement = f"""SELECT *, hash(*COLUMNS(* EXCLUDE (id, _valid_from, _valid_to))) AS _hash,
            lag(_valid_to) OVER (PARTITION BY id ORDER BY _valid_from) AS _before FROM '{source}'"""
        return load("", source, statement, key="id", mode="scd2") | {"same_rows": False}

    def redefined() -> Fields:
        statement = f"SELECT * RENAME (port AS harbour) FROM '{inputs.stored_changes()}'"
        fields = load(inputs.history((0, 1, 2)), inputs.day(2), statement, as_of=time_of(3), rename="port=harbour")
        return fields | {"same_rows": False}

    hashes = {"xxh3": "hash", "crc32": "hash", "crc64": "hash", "md5": "md5", "sha1": "sha1", "sha256": "sha256"}
    return {f"`load`, {algorithm}": partial(snapshot, algorithm, function) for algorithm, function in hashes.items()} | {
        "`--mode partial`": partial(some_rows, "partial", ""),
        "`--mode changes`": partial(some_rows, "changes", ", 'U' AS _change"),
        "`--mode scd2`": imported,
        "Late snapshot": lambda: load(inputs.history((0, 2)), inputs.day(1), as_of=time_of(1)),
        "Redefinition": redefined,
        "`undo`": lambda: {"command": ("undo", TABLE, "--load", "2"), "history": inputs.history((0, 1, 2))},
        "`verify`": lambda: {"command": ("verify", TABLE), "history": inputs.history((0, 1, 2))},
    }


def query_cases(inputs: Inputs) -> dict[str, Callable[[], Fields]]:
    def query(table: str, statement: str, *more: str) -> Fields:
        """An aggregate that needs every cell."""
        select = "SELECT count(*), " + ", ".join(f"max({c})" for c in ["id", *values_of(inputs.day(0)), *more])
        return {
            "sql": f"{select} FROM {table}",
            "duckdb": f"{select} FROM ({statement.format(inputs.stored_changes())})",
            "history": inputs.history((0, 1, 2)),
        }

    def state(condition: str) -> str:
        return f"""FROM '{{}}' WHERE {condition}
            QUALIFY row_number() OVER (PARTITION BY id ORDER BY _as_of DESC) = 1 AND _change <> 'delete'"""

    versions = "SELECT *, lead(_as_of) OVER (PARTITION BY id ORDER BY _as_of) AS _valid_to FROM '{}'"
    return {
        "`latest()`": partial(query, f"latest('{TABLE}')", state("true")),
        "`as_of()`": partial(query, f"as_of('{TABLE}', '{time_of(1)}')", state(f"_as_of <= '{time_of(1)} 00:00:00Z'")),
        "`history()`": partial(query, f"history('{TABLE}')", versions, "_valid_to IS NULL"),
        "`history()` of one key": partial(query, f"history('{TABLE}') WHERE id = 3000", f"{versions} WHERE id = 3000", "_valid_to IS NULL"),
    }


def cases(inputs: Inputs) -> dict[str, Callable[[], Fields]]:
    return diff_cases(inputs) | load_cases(inputs) | query_cases(inputs)
