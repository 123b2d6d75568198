"""What a delivered job costs the database, and what finished jobs cost those that come after."""

from __future__ import annotations

import signal
import time
from statistics import median

from stack import Postgres

from .attempts import fail_a_few, page_ms
from .clones import clone_a_delivered_job, close_the_open_segment
from .load import Figures, Load, faults, hookload
from .phases import side_by_side
from .scale import restart
from .systems import MODES, System, cpu_seconds
from .workload import Trial, Workload

BURST = {"jobs": 100_000, "lead": 6}
REPEATS = 3


def cost(trial: Trial) -> Figures:
    """PostgreSQL's CPU, log and disk for each job, while it is stored, delivered and erased."""
    jobs = trial.size["jobs"]
    # With the default, erasing would keep its gentlest pace for an hour.
    with trial.start(DUEHOOK_RETENTION="10m") as system:
        database = system.database
        assert database
        key = system.server.new_key("bench")
        start = _used(system, database)
        with Load(system, "burst", key, **trial.size) as burst:
            time.sleep(trial.size["lead"] - 1)
            stored = _used(system, database)
            result = burst.read()
        delivered = _used(system, database)
        close_the_open_segment(system)
        system.vacuum()
        kept = _used(system, database)
        system.sql("UPDATE segments SET closed_at = 0 WHERE closed_at IS NOT NULL")
        while system.sql("SELECT 1 FROM segments WHERE closed_at = 0"):
            time.sleep(5)
        system.vacuum()
        erased = _used(system, database)
    figures: Figures = {"jobs_per_s": result["jobs_per_s"]}
    stages = {
        "storing": (start, stored),
        "delivering": (stored, delivered),
        "erasing": (kept, erased),
    }
    for stage, (before, after) in stages.items():
        figures |= {f"{stage}_{name}": (after[name] - before[name]) / jobs for name in before}
    return figures | faults(result)


def _used(system: System, database: Postgres) -> dict[str, float]:
    return {
        "cpu_us": cpu_seconds(database) * 1e6,
        "log_bytes": float(database.sql("SELECT pg_current_wal_lsn() - '0/0'")),
        "disk_bytes": system.disk_mb() * 1e6,
    }


def history(trial: Trial) -> Figures:
    """Rate and lateness in an empty store, with many finished jobs kept, and while those expire."""
    with trial.start() as system:
        key = system.server.new_key("bench")
        rare = fail_a_few(system, key)
        stages = {"empty": _rate_and_lateness(trial, system, key)}
        if not system.database:
            system.server.stop(signal.SIGTERM)
        clone_a_delivered_job(system, trial.size["jobs"])
        restart(system)
        stages["kept"] = _rate_and_lateness(trial, system, key)
        pages = page_ms(system, key, rare)
        disk_mb = system.disk_mb()

        kept = _delivered(system, key)
        system.server.env["DUEHOOK_RETENTION"] = "1h"
        restart(system)
        while _delivered(system, key) == kept:
            time.sleep(1)
        began = time.monotonic()
        stages["expiring"] = _rate_and_lateness(trial, system, key)
        added = REPEATS * (BURST["jobs"] + trial.size["rate"] * trial.size["seconds"])
        erased_per_s = (kept + added - _delivered(system, key)) / (time.monotonic() - began)
    rest = {"page_ms": pages, "disk_mb": disk_mb, "erased_per_s": erased_per_s}
    return side_by_side(stages) | rest


def _rate_and_lateness(trial: Trial, system: System, key: str) -> Figures:
    """Each is a median, since single runs differ by more than the stages should."""
    rate, seconds = trial.size["rate"], trial.size["seconds"]
    steadies, bursts = [], []
    for _ in range(REPEATS):
        steadies.append(hookload(system, "steady", key, jobs=rate * seconds, rate=rate))
        bursts.append(hookload(system, "burst", key, **BURST))
    return faults(*steadies, *bursts) | {
        "late_p99_ms": median(steady["late_p99_ms"] for steady in steadies),
        "jobs_per_s": median(burst["jobs_per_s"] for burst in bursts),
    }


def _delivered(system: System, key: str) -> int:
    count: int = system.call(key, "GET", "/v1/stats")["counts"]["delivered"]
    return count


HISTORY = [
    Workload("cost", cost, {"jobs": 200_000, "lead": 15}, ("cluster",)),
    Workload("history", history, {"jobs": 20_000_000, "rate": 500, "seconds": 10}, MODES),
]
