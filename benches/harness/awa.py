"""Awa, a job queue on PostgreSQL, with the program that makes it a webhook scheduler."""

from __future__ import annotations

import os
import subprocess
from functools import cache
from pathlib import Path

from stack import ROOT, Postgres, Server

PROMOTION_INDEX = "CREATE INDEX ON hooks.deferred_jobs (state, run_at, priority, job_id)"
"""Without it, each batch that Awa promotes sorts all the jobs that are due at the same instant."""


@cache
def awa_path() -> Path:
    """It takes minutes to build, so `AWA_PEER` can name one that is built."""
    if built := os.environ.get("AWA_PEER"):
        return Path(built).resolve()
    target = ROOT / "target/bench-awa"
    build = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir", str(target)]
    subprocess.run(build, cwd=ROOT / "benches/peers/awa", check=True)
    return target / "release/awa-peer"


class Awa(Server):
    def __init__(self, database: Postgres, env: dict[str, str]) -> None:
        super().__init__()
        self.command = [str(awa_path()), str(self.port), database.url]
        self.database, self.env = database, env

    def start(self) -> None:
        super().start()
        if self.env["PEER_PROMOTION_INDEX"] == "1":
            self.database.sql(PROMOTION_INDEX)

    def new_key(self, tenant: str) -> str:
        return tenant


def awa_tuning(scenario: str) -> dict[str, str]:
    """Its best settings for a kind of work."""
    is_burst, is_steady = scenario == "burst", scenario == "steady"
    peer = {
        "POOL": 32,
        "WRITERS": 4 if scenario in ("orders", "heartbeats") else 1,
        "CONCURRENCY": 4096,
        "CLAIMERS": 1,
        "STRIPES": 1,
        "CLAIM_BATCH": 2048,
        # A notification wakes the worker, so polling only costs.
        "POLL_MS": 1000,
        "ROTATE_MS": 60_000,
        "PROMOTERS": 2 if is_burst else 1,
        "PROMOTE_MS": 2 if is_steady else 20 if is_burst else 1000,
        "PROMOTE_BATCH": 1000,
        "PROMOTION_INDEX": int(is_burst),
    }
    completion = {"SHARDS": 1, "BATCH_SIZE": 256, "FLUSH_MS": 100 if is_steady else 10}
    return (
        {f"PEER_{name}": str(value) for name, value in peer.items()}
        | {f"AWA_COMPLETION_{name}": str(value) for name, value in completion.items()}
        | {"PGOPTIONS": "-c plan_cache_mode=force_generic_plan -c work_mem=64MB -c jit=off"}
    )
