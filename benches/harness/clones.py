"""Fills a store with finished jobs by copying rows, since delivering so many would take hours."""

from __future__ import annotations

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from stack import StackError

from .systems import System

# A clone's id is lower than the next one's by this, which is a millisecond.
ID_STEP = 1 << 22
# The columns that tell a clone from its original, and by how much for each step.
SHIFTED = {"id": ID_STEP, "job_id": ID_STEP, "sequence": ID_STEP} | dict.fromkeys(
    ("run_at", "line_at", "started_at", "finished_at", "changed_at"), 1
)
ID_COLUMNS = {"requests": "job_id", "history": "id"}
DAY_MS = 86_400_000
# As many as a store has that has run for its whole retention.
SEGMENTS = 8
CLOSING_SECONDS = 60


def clone_a_delivered_job(system: System, count: int) -> None:
    """The clones are as if from yesterday, and so are their segments."""
    for part in range(SEGMENTS):
        steps = range(count * part // SEGMENTS, count * (part + 1) // SEGMENTS)
        # SQLite has one writer.
        with ThreadPoolExecutor(len(ID_COLUMNS) if system.database else 1) as pool:
            list(pool.map(partial(_clone, system, DAY_MS + count, steps), ID_COLUMNS))
        if system.database:
            close_the_open_segment(system)
    system.sql(f"UPDATE job_counts SET delivered = delivered + {count} WHERE part = 0")
    system.vacuum()
    if system.database:
        system.sql(f"UPDATE segments SET closed_at = closed_at - {DAY_MS}")
        system.sql("CHECKPOINT")
    subprocess.run(["sync"], check=True)


def close_the_open_segment(system: System) -> None:
    """Makes it look old, and waits for the node to close it."""
    system.sql("UPDATE segments SET opened_at = 0 WHERE closed_at IS NULL")
    deadline = time.monotonic() + CLOSING_SECONDS
    while system.sql("SELECT 1 FROM segments WHERE opened_at = 0 AND closed_at IS NULL"):
        if time.monotonic() > deadline:
            raise StackError("the open segment stays open: use more jobs, so that it has 32 MiB")
        time.sleep(0.5)


def _clone(system: System, steps_back: int, steps: range, table: str) -> None:
    original = f"(SELECT * FROM {table} ORDER BY {ID_COLUMNS[table]} DESC LIMIT 1) AS original"
    names = [name for name in _columns(system, table) if name != "segment"]
    values = [
        f"{name} - ({steps_back} - step) * {SHIFTED[name]}" if name in SHIFTED else name
        for name in names
    ]
    system.sql(
        f"""WITH RECURSIVE steps (step) AS (
            SELECT CAST({steps[0]} AS BIGINT)
            UNION ALL SELECT step + 1 FROM steps WHERE step < {steps[-1]}
        )
        INSERT INTO {table} ({", ".join(names)})
        SELECT {", ".join(values)} FROM {original}, steps"""
    )


def _columns(system: System, table: str) -> list[str]:
    if system.database:
        return system.sql(
            f"""SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass
            AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
        )
    return system.sql(f"SELECT name FROM pragma_table_info('{table}')")
