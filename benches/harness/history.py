"""What a delivered job costs the database, and what finished jobs cost those that come after."""

from __future__ import annotations

import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from stack import Postgres

from .attempts import fail_a_few, page_ms
from .load import Figures, Load, faults, hookload
from .systems import MODES, System, cpu_seconds
from .workload import Trial, Workload

BURST_JOBS = 100_000
BURST_LEAD = 8
# A clone's id is lower than the last one's by this, which is a millisecond.
ID_STEP = 1 << 22
CLONES_PER_STATEMENT = 1_000_000
# The columns that tell a clone from its original, and by how much for each step.
SHIFTED = {"id": ID_STEP, "job_id": ID_STEP, "sequence": ID_STEP} | dict.fromkeys(
    ("run_at", "line_at", "started_at", "finished_at", "changed_at"), 1
)
DAY_MS = 86_400_000


def cost(trial: Trial) -> Figures:
    """PostgreSQL's CPU, log and disk for each job, while it is stored and while it is delivered."""
    jobs = trial.size["jobs"]
    with trial.start() as system:
        database = system.database
        assert database
        key = system.server.new_key("bench")
        marks = [_used(system, database)]
        with Load(system, "burst", key, **trial.size) as burst:
            time.sleep(trial.size["lead"] - 1)
            marks.append(_used(system, database))
            result = burst.read()
        marks.append(_used(system, database))
    figures: Figures = {"jobs_per_s": result["jobs_per_s"]}
    for stage, before, after in zip(("storing", "delivering"), marks, marks[1:]):
        figures |= {f"{stage}_{name}": (after[name] - before[name]) / jobs for name in before}
    return figures | faults(result)


def _used(system: System, database: Postgres) -> dict[str, float]:
    log_bytes = float(_psql(database, "SELECT pg_current_wal_lsn() - '0/0'"))
    return {
        "cpu_us": cpu_seconds(database) * 1e6,
        "log_bytes": log_bytes,
        "disk_bytes": system.disk_mb() * 1e6,
    }


def history(trial: Trial) -> Figures:
    """Rate and lateness in an empty store, with many finished jobs kept, and while those expire."""
    figures, results = Figures(), []
    rate, seconds = trial.size["rate"], trial.size["seconds"]
    with trial.start() as system:
        key = system.server.new_key("bench")
        rare = fail_a_few(system, key)
        for stage in ("empty", "kept", "expiring"):
            if stage != "empty":
                system.server.stop(signal.SIGTERM)
                if stage == "kept":
                    _clone_a_delivered_job(system, trial.size["jobs"])
                else:
                    system.server.env["DUEHOOK_RETENTION"] = "1h"
                system.server.launch()
                system.wait_until_ready()
            steady = hookload(system, "steady", key, jobs=rate * seconds, rate=rate)
            burst = hookload(system, "burst", key, jobs=BURST_JOBS, lead=BURST_LEAD)
            figures.setdefault("late_p99_ms", {})[stage] = steady["late_p99_ms"]
            figures.setdefault("jobs_per_s", {})[stage] = burst["jobs_per_s"]
            results += [steady, burst]
            if stage == "kept":
                figures["page_ms"] = page_ms(system, key, rare)
        figures["disk_mb"] = system.disk_mb()
        figures["still_kept"] = system.call(key, "GET", "/v1/stats")["counts"]["delivered"]
    return figures | faults(*results)


def _clone_a_delivered_job(system: System, count: int) -> None:
    """Writes its rows again as if from yesterday, since delivering so many would take hours."""
    tables = {"requests": "job_id", "history": "id"}
    # SQLite has one writer.
    with ThreadPoolExecutor(len(tables) if system.database else 1) as pool:
        list(pool.map(partial(_clone_the_last_row, system, count), tables, tables.values()))
    _run(system, f"UPDATE job_counts SET delivered = delivered + {count} WHERE part = 0")
    if system.database:
        _psql(system.database, "VACUUM ANALYZE")
        _psql(system.database, "CHECKPOINT")
    subprocess.run(["sync"], check=True)


def _clone_the_last_row(system: System, count: int, table: str, id_column: str) -> None:
    original = f"(SELECT * FROM {table} ORDER BY {id_column} DESC LIMIT 1) AS original"
    values = ", ".join(
        f"{name} - ({DAY_MS + count} - step) * {SHIFTED[name]}" if name in SHIFTED else name
        for name in _columns(system, table)
    )
    for first in range(0, count, CLONES_PER_STATEMENT):
        last = min(first + CLONES_PER_STATEMENT, count) - 1
        steps = (
            f"WITH RECURSIVE steps (step) AS (SELECT CAST({first} AS BIGINT) "
            f"UNION ALL SELECT step + 1 FROM steps WHERE step < {last})"
        )
        _run(system, f"{steps} INSERT INTO {table} SELECT {values} FROM {original}, steps")


def _columns(system: System, table: str) -> list[str]:
    if system.database:
        names = f"""SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass
            AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        return _psql(system.database, names).split()
    with closing(_sqlite(system)) as database:
        return [column[1] for column in database.execute(f"PRAGMA table_info({table})")]


def _run(system: System, statement: str) -> None:
    if system.database:
        _psql(system.database, statement)
        return
    with closing(_sqlite(system)) as database:
        database.execute(statement)


def _sqlite(system: System) -> sqlite3.Connection:
    return sqlite3.connect(system.server.dir / "data/duehook.db", isolation_level=None)


def _psql(database: Postgres, statement: str) -> str:
    command = [str(database.bin / "psql"), "-qXAt", database.url]
    command += ["-c", "SET search_path = duehook", "-c", statement]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


HISTORY = [
    Workload("cost", cost, {"jobs": 200_000, "lead": 15}, ("cluster",)),
    Workload("history", history, {"jobs": 20_000_000, "rate": 500, "seconds": 10}, MODES),
]
