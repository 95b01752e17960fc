# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Stock's and our costs per call, as a table and a plot."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

MODES = ("mem-free", "Tavor")
LEGEND = """
A mode's column has the instructions for one call, and Goal is the lowest ratio
that passes. MMIO counts writes to the card, Locked counts locked instructions,
and Fences counts barrier instructions.
"""


@dataclass
class Cost:
    instructions: float
    locked: float
    mmio: float
    fences: float


@dataclass
class Pair:
    stock: Cost
    ours: Cost

    @property
    def ratio(self) -> float:
        return self.stock.instructions / self.ours.instructions

    def meets(self, goal: float) -> bool:
        """A locked instruction may only take the place of a bus write."""
        stock, ours = self.stock, self.ours
        return (self.ratio >= goal and ours.mmio <= stock.mmio
                and ours.locked + ours.mmio <= stock.locked + stock.mmio)

    def cells(self) -> list[str]:
        stock, ours = self.stock, self.ours
        return [f"{stock.instructions:.0f}/{ours.instructions:.0f}",
                f"{self.ratio:.2f}", f"{stock.mmio:.3g}/{ours.mmio:.3g}",
                f"{stock.locked:.3g}/{ours.locked:.3g}",
                f"{stock.fences:.3g}/{ours.fences:.3g}"]


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """The first row has the titles. All columns but the first align right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    rule = ["-" * widths[0], *("-" * (n - 1) + ":" for n in widths[1:])]
    return "".join(
        f"| {name:{widths[0]}} |" + "".join(
            f" {cell:>{width}} |" for cell, width in zip(cells, widths[1:]))
        + "\n" for name, *cells in [rows[0], rule, *rows[1:]])


def plot(unit: str, bars: Mapping[str, Sequence[float]]) -> str:
    """A gnuplot script that prints SVG. A case has a goal, and two ratios."""
    data = "\n".join(f'"{case}" {goal or "NaN"} {memfree:.2f} {tavor:.2f}'
                     for case, (goal, memfree, tavor) in bars.items())
    return f"""
$data << END
{data}
END
set terminal svg size 960,480 font "sans,12" background "white"
set ylabel "Times fewer {unit} than stock"
set style fill solid
set boxwidth 0.35
set key above
set xtics rotate by 45 right scale 0
set xrange [-0.7:{len(bars) - 0.3}]
set yrange [0:]
set grid ytics
plot $data using ($0-0.175):3 with boxes lc "#1f77b4" title "mem-free", \\
     $data using ($0+0.175):4 with boxes lc "#ff9f40" title "Tavor mode", \\
     $data using 0:2:xtic(1) with points pt 9 lc "black" title "goal"
"""


@dataclass
class Comparison:
    # How many times fewer instructions ours must take, by a pattern for the
    # case's name. The first match applies.
    goals: Sequence[tuple[str, float]]
    cases: dict[str, dict[str, Pair]] = field(default_factory=dict)

    def goal_of(self, case: str) -> float:
        return next(goal for names, goal in self.goals
                    if re.fullmatch(names, case))

    def add(self, case: str, mode: str, runs: Iterable[Pair]) -> None:
        """Keep the run that is worst for ours."""
        self.cases.setdefault(case, {})[mode] = min(
            runs, key=lambda run: (run.meets(self.goal_of(case)), run.ratio))

    def missed(self) -> list[str]:
        return [f"{case} ({mode})" for case, modes in self.cases.items()
                for mode, pair in modes.items()
                if not pair.meets(self.goal_of(case))]

    def table(self) -> str:
        rows = [["Per call, stock/ours", "Goal"]]
        for mode in MODES:
            rows[0] += [mode, "Ratio", "MMIO", "Locked", "Fences"]
        for case, modes in self.cases.items():
            rows.append([case, str(self.goal_of(case) or ""),
                         *(cell for mode in MODES
                           for cell in modes[mode].cells())])
        return markdown(rows) + LEGEND

    def plot(self) -> str:
        return plot("instructions", {
            case: (self.goal_of(case), *(modes[mode].ratio for mode in MODES))
            for case, modes in self.cases.items()})
