"""The workloads that duehook and its peers all run."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from stack import Program

from .awa import awa_tuning
from .load import Figures, Load, faults, hookload
from .systems import ALL_SYSTEMS, MODES, ON_POSTGRES, SYSTEMS
from .workload import Trial, Workload

OPENSSL = Program("openssl", "openssl")
RATE, LATENESS = "jobs_per_s", "late_p99_ms"
SWEEP_RATES = (100, 250, 500, 1000, 2000, 4000, 8000, 16000)
HOPELESS_MS = 2000


def tuning(trial: Trial, scenario: str, slow_receivers: bool = False) -> dict[str, str]:
    """The peers' best settings for a kind of work. duehook always runs with its defaults."""
    if trial.system == "awa":
        return awa_tuning(scenario)
    # Graphile Worker's lateness follows its poll interval down to about 5 ms, at a cost in CPU.
    poll_ms = 5 if scenario == "steady" else 20
    # BullMQ drains a little faster with fewer jobs at a time, if the receiver answers at once.
    few = trial.system == "bullmq" and scenario in ("burst", "flood")
    concurrency = 4096 if slow_receivers else 64 if few else 256
    replaces = int(scenario == "heartbeats")
    settings = {"POLL_MS": poll_ms, "CONCURRENCY": concurrency, "REPLACES": replaces}
    return {f"PEER_{name}": str(value) for name, value in settings.items()}


def plain(trial: Trial, scenario: str, tenants: int = 1, **options: object) -> Figures:
    with trial.start(**tuning(trial, scenario, "think" in options)) as system:
        return hookload(system, scenario, *system.new_keys(tenants), **trial.size, **options)


def over_https(trial: Trial, scenario: str) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        certificate, identity = self_signed(Path(folder))
        trust = dict.fromkeys(("DUEHOOK_CA_FILE", "NODE_EXTRA_CA_CERTS"), str(certificate))
        with trial.start(**tuning(trial, scenario), **trust) as system:
            key = system.server.new_key("bench")
            return hookload(system, scenario, key, tls=identity, **trial.size)


def self_signed(folder: Path) -> tuple[Path, Path]:
    """A certificate for 127.0.0.1, and a file that also holds its key."""
    command = [str(OPENSSL.need()), "req", "-x509", "-nodes", "-days", "1", "-subj", "/CN=hookload"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    certificate, identity = folder / "certificate.pem", folder / "identity.pem"
    command += ["-out", str(certificate), "-keyout", str(identity)]
    subprocess.run(command, check=True, capture_output=True)
    identity.write_text(identity.read_text() + certificate.read_text())
    return certificate, identity


def vacuumed(trial: Trial, scenario: str) -> Figures:
    """PostgreSQL plans for tables that were nearly empty when it last looked."""
    with trial.start(**tuning(trial, scenario)) as system:
        key = system.server.new_key("bench")
        hookload(system, "accept", key, jobs=10)
        hookload(system, "flood", key, jobs=100)
        system.vacuum()
        return hookload(system, scenario, key, **trial.size)


def beside_hanging(trial: Trial) -> Figures:
    """Steady traffic, while another tenant's jobs are due for a receiver that never answers."""
    with trial.start(**tuning(trial, "steady")) as system:
        noisy, quiet = system.server.new_key("noisy"), system.server.new_key("bench")
        with Load(system, "backlog", noisy, hang=True, **trial.size) as backlog:
            backlog.read()
            return hookload(system, "steady", quiet, jobs=2000, rate=200, patience=10)


def sweep(trial: Trial) -> Figures:
    """Steady traffic at rising rates, until the system falls behind."""
    results = {}
    with trial.start(**tuning(trial, "steady")) as system:
        key = system.server.new_key("bench")
        # Else the first rate alone would pay for compiling and connecting.
        hookload(system, "flood", key, jobs=1000)
        for rate in (rate for rate in SWEEP_RATES if rate <= trial.size["rate"]):
            jobs = rate * trial.size["seconds"]
            results[rate] = result = hookload(system, "steady", key, jobs=jobs, rate=rate)
            if result["lost"] or result[LATENESS] > HOPELESS_MS:
                break
    curve = {str(rate): result[LATENESS] for rate, result in results.items()}
    return {"p99_ms_at_rate": curve} | faults(*results.values())


def work(scenario: str, tenants: int = 1, **options: int) -> Callable[[Trial], Figures]:
    return lambda trial: plain(trial, scenario, tenants, **options)


def judged(
    name: str, run: Callable[[Trial], Figures], embedded: float, cluster: float, **size: int
) -> Workload:
    score = LATENESS if "rate" in size else RATE
    targets = {"embedded": embedded, "cluster": cluster}
    return Workload(name, run, size, ALL_SYSTEMS, score, targets)


def variant(
    name: str, run: Callable[[Trial], Figures], systems: tuple[str, ...] = SYSTEMS, **size: int
) -> Workload:
    return Workload(name, run, size, systems, LATENESS if "rate" in size else RATE)


in_batches = work("accept", batch=500, connections=4)
CORE = [
    judged("accept", work("accept"), 3.5, 2.5, jobs=50_000, seconds=8),
    judged("accept-batch", in_batches, 3.5, 2.5, jobs=1_000_000, seconds=8),
    # Loaded more than duehook's horizon ahead, so that it goes through the dispatcher.
    judged("burst", work("burst"), 3.5, 3, jobs=100_000, lead=75),
    judged("flood", work("flood"), 4, 3, jobs=50_000, seconds=8),
    judged("steady", work("steady"), 10, 4, jobs=10_000, rate=500),
    judged("slow-receivers", work("burst", hosts=50, think=200), 2.2, 2.2, jobs=50_000, lead=8),
    judged("slow-receiver", work("burst", think=200), 2, 2, jobs=20_000, lead=5),
    judged("orders", work("orders"), 3, 2, jobs=50_000, seconds=8),
    judged("heartbeats", work("heartbeats"), 3, 2, jobs=50_000, seconds=8),
    Workload("neighbour", beside_hanging, {"jobs": 100_000, "lead": 15}, score=LATENESS),
]

VARIANTS = [
    variant("slow-receiver-50ms", work("burst", think=50), jobs=20_000, lead=5),
    variant("slow-receiver-1s", work("burst", think=1000), jobs=20_000, lead=5),
    # An attempt that timed out would be repeated, and fail the run.
    variant("limited-receiver", work("burst", think=200, workers=32), MODES, jobs=4000, lead=3),
    variant("flood-32b", work("flood", size=32), jobs=20_000),
    variant("flood-4k", work("flood", size=4096), jobs=20_000),
    variant("flood-64k", work("flood", size=65_536), jobs=5000),
    variant("flood-tenants", work("flood", tenants=2000), jobs=20_000),
    variant("burst-tenants", work("burst", tenants=2000), jobs=50_000, lead=10),
    variant("steady-tenants", work("steady", tenants=2000), jobs=5000, rate=500),
    variant("flood-destinations", work("flood", hosts=2000), jobs=20_000),
    variant("burst-destinations", work("burst", hosts=2000), jobs=50_000, lead=10),
    variant("flood-https", partial(over_https, scenario="flood"), jobs=20_000),
    variant("burst-https", partial(over_https, scenario="burst"), jobs=50_000, lead=10),
    variant("flood-vacuumed", partial(vacuumed, scenario="flood"), ON_POSTGRES, jobs=20_000),
    variant(
        "burst-vacuumed", partial(vacuumed, scenario="burst"), ON_POSTGRES, jobs=50_000, lead=10
    ),
]

SWEEP = Workload("sweep", sweep, {"rate": max(SWEEP_RATES), "seconds": 5})
