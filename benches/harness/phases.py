"""Sets the figures of a workload's phases side by side."""

from __future__ import annotations

from .load import FAULTS, Figures


def side_by_side(phases: dict[str, Figures]) -> Figures:
    """Each figure by phase, except that faults are added up."""
    figures = Figures()
    for phase, found in phases.items():
        for name, value in found.items():
            if name in FAULTS:
                figures[name] = figures.get(name, 0) + value
            else:
                figures.setdefault(name, {})[phase] = value
    return figures
