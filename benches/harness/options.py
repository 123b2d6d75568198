"""The same work done in two ways, such as through /v1 or QStash's protocol."""

from __future__ import annotations

from collections.abc import Callable
from statistics import mean

from .load import Figures, faults, hookload
from .phases import side_by_side
from .scale import restart
from .systems import MODES
from .workload import Trial, Workload

WARM_UP_JOBS = 1000
SECOND_LOG = [
    "history_twice ON history (tenant_id, state, (coalesce(started_at, finished_at)), id)",
    "attempts_twice ON attempts (tenant_id, started_at, job_id, claim)",
]


def qstash_publish(trial: Trial) -> Figures:
    """Far-off jobs, one to a request."""
    with trial.start() as system:
        key = system.server.new_key("bench")

        def accept(is_qstash: bool) -> Figures:
            protocol = {"qstash": True} if is_qstash else {}
            return hookload(system, "accept", key, **trial.size, **protocol)

        hookload(system, "accept", key, jobs=WARM_UP_JOBS)
        return in_turns(accept, "native", "qstash")


def encrypted_flood(trial: Trial) -> Figures:
    results = []
    with trial.start() as system:
        key = system.server.new_key("bench")

        def flood(is_encrypted: bool) -> Figures:
            system.server.env["DUEHOOK_ENCRYPT_PAYLOADS"] = str(is_encrypted).lower()
            restart(system)
            results.append(hookload(system, "flood", key, **trial.size))
            return results[-1]

        return in_turns(flood, "plain", "encrypted") | faults(*results)


def attempt_log(trial: Trial) -> Figures:
    """The log of attempts cannot be turned off, so its indexes are doubled to show their cost."""
    results = []

    def burst(is_doubled: bool) -> Figures:
        with trial.start() as system:
            system.wait_until_ready()
            for index in SECOND_LOG if is_doubled else []:
                system.sql(f"CREATE INDEX {index}")
            results.append(hookload(system, "burst", system.server.new_key("bench"), **trial.size))
        return results[-1]

    return in_turns(burst, "once", "twice") | faults(*results)


def in_turns(run: Callable[[bool], Figures], usual: str, other: str) -> Figures:
    """The usual way runs first and last, so that the store's growth falls on both alike."""
    first, second, third, last = map(run, (False, True, True, False))
    ways = {
        way: {name: mean(each[name] for each in runs) for name in ("jobs_per_s", "cpu_us_per_job")}
        for way, runs in {usual: (first, last), other: (second, third)}.items()
    }
    share = ways[other]["jobs_per_s"] / ways[usual]["jobs_per_s"]
    return side_by_side(ways) | {f"{other}_percent_of_{usual}": 100 * share}


OPTIONS = [
    Workload("qstash-publish", qstash_publish, {"jobs": 25_000}, MODES),
    Workload("flood-encrypted", encrypted_flood, {"jobs": 20_000}, MODES),
    Workload("attempt-log", attempt_log, {"jobs": 200_000, "lead": 7}, MODES),
]
