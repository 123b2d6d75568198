"""Turns the recorded runs into Markdown tables of medians."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median

from .load import FAULTS, Figures
from .systems import ALL_SYSTEMS, MODES, PEERS
from .workload import Workload


@dataclass(frozen=True)
class Run:
    """One line of the results file."""

    work: str
    system: str
    size: dict[str, int]
    build: str
    """A digest of the program under test."""
    figures: Figures


Medians = dict[str, dict[str, float]]
"""By system, then by figure."""


def report(workloads: list[Workload], runs: list[Run]) -> str:
    measured = [(work, found) for work in workloads if (found := comparable(runs, work.name))]
    compared = [comparison(work, work.score, found) for work, found in measured if work.score]
    header = [
        "workload",
        "figure",
        *ALL_SYSTEMS,
        *(f"{mode} against the better peer" for mode in MODES),
    ]
    parts = [table([*header, "runs"], compared)] if compared else []
    parts += [details(work, found) for work, found in measured if not work.score]
    parts.append("\n".join(f"- {fault}" for _, found in measured for fault in faults(found)))
    return "\n\n".join(part for part in parts if part)


def comparable(runs: list[Run], work: str) -> dict[str, list[Run]]:
    """A workload's runs at the size that it last had, of each system's last build and lead."""

    def amount(run: Run) -> dict[str, int]:
        return {name: value for name, value in run.size.items() if name != "lead"}

    of_work = [run for run in runs if run.work == work]
    alike = [run for run in of_work if amount(run) == amount(of_work[-1])]
    last = {run.system: (run.build, run.size) for run in alike}
    return {
        system: [r for r in alike if r.system == system and (r.build, r.size) == last[system]]
        for system in ALL_SYSTEMS
        if system in last
    }


def medians(found: dict[str, list[Run]]) -> Medians:
    result: Medians = {}
    for system, runs in found.items():
        samples: dict[str, list[float]] = {}
        for name, value in (pair for run in runs for pair in flatten(run.figures)):
            samples.setdefault(name, []).append(value)
        result[system] = {name: median(values) for name, values in samples.items()}
    return result


def flatten(figures: Figures, prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name} ")
        elif value is not None:
            yield prefix + name, value


def comparison(work: Workload, score: str, found: dict[str, list[Run]]) -> list[str]:
    scores = {system: row[score] for system, row in medians(found).items() if score in row}
    cells = [work.name, score, *(spread(found.get(s, []), score) for s in ALL_SYSTEMS)]
    peers = [scores[peer] for peer in PEERS if peer in scores]
    for mode in MODES:
        if not (peers and all(peers) and scores.get(mode)):
            cells.append("")
            continue
        ratio = min(peers) / scores[mode] if score.endswith("_ms") else scores[mode] / max(peers)
        # With a peer missing, the better one is not known.
        target = work.targets.get(mode) if len(peers) == len(PEERS) else None
        verdict = (
            f" (target {target:g}x: {'met' if ratio >= target else 'missed'})" if target else ""
        )
        cells.append(f"{ratio:.2f}x{verdict}")
    return [*cells, run_counts(found)]


def spread(runs: list[Run], score: str) -> str:
    """The median and, of several runs, their range."""
    values = [run.figures[score] for run in runs if run.figures.get(score) is not None]
    if len(values) <= 1:
        return "".join(map(number, values))
    return f"{number(median(values))} ({number(min(values))} to {number(max(values))})"


def details(work: Workload, found: dict[str, list[Run]]) -> str:
    rows = medians(found)
    names = dict.fromkeys(name for row in rows.values() for name in row if name not in FAULTS)
    size = ", ".join(
        f"{name} {value:,}" for name, value in next(iter(found.values()))[0].size.items()
    )
    cells = ([name, *(number(row.get(name)) for row in rows.values())] for name in names)
    return f"{work.name} ({size}; runs: {run_counts(found)})\n\n{table(['figure', *rows], cells)}"


def faults(found: dict[str, list[Run]]) -> Iterator[str]:
    """Totals, since a median would hide a fault in one run."""
    for system, runs in found.items():
        for fault in FAULTS:
            if total := sum(run.figures.get(fault, 0) for run in runs):
                yield f"{runs[0].work}, {system}: {total:,} {fault}"


def run_counts(found: dict[str, list[Run]]) -> str:
    counts = [len(runs) for runs in found.values()]
    return str(counts[0]) if len(set(counts)) == 1 else f"{min(counts)} to {max(counts)}"


def number(value: float | None) -> str:
    """Three significant digits, which is all that runs agree on."""
    if value is None:
        return ""
    return f"{float(f'{value:.3g}'):,f}".rstrip("0").rstrip(".")


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
