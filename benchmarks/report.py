"""Tables for the terminal and the manual, and the chart of speed-ups."""

import csv
import math
import platform
import re
from importlib import metadata
from pathlib import Path

import joblib
from threadpoolctl import threadpool_info

import mlsvm
from mlsvm._native.cpu import INSTRUCTION_SET

Row = dict[str, str]
PACKAGES = "numpy", "scipy", "scikit-learn", "scikit-learn-intelex", "liblinear-multicore"


def number(value: float, decimals: int = 0) -> str:
    """Format a figure; one that was not measured is left blank."""
    return "" if math.isnan(value) else f"{value:,.{decimals}f}"


def ratio(value: float) -> str:
    """Format a ratio, so that a narrow loss does not round to a draw."""
    return "" if math.isnan(value) else f"{number(value, 2 if value < 2 else 1)}x"


def duration(seconds: float) -> str:
    """Format a time to three digits."""
    if math.isnan(seconds):
        return ""
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _as_table(rows: list[Row]) -> list[list[str]]:
    """Return the headings and then the rows, without the columns that are empty."""
    headings = [heading for heading in rows[0] if any(row.get(heading) for row in rows)]
    return [headings, *([row.get(heading, "") for heading in headings] for row in rows)]


def print_table(name: str, rows: list[Row]) -> None:
    """Print the rows in aligned columns."""
    table = _as_table(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    print(f"\n{name}")
    for cells in [table[0], ["-" * width for width in widths], *table[1:]]:
        print("  ".join(map(str.ljust, cells, widths, strict=True)).rstrip(), flush=True)


def describe_machine() -> str:
    """Return a sentence on the hardware, and one on the versions."""
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = processors[0] if processors else platform.machine()
    installed = {package.name.replace("_", "-"): package for package in metadata.distributions()}
    versions = [f"mlsvm {mlsvm.__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {installed[name].version}" for name in PACKAGES if name in installed]
    versions += sorted(
        f"{blas['internal_api']} {blas['version']} for {blas.get('architecture')}"
        for blas in threadpool_info()
        if blas["user_api"] == "blas"
    )
    hardware = f"{processor}, {joblib.cpu_count()} cores, the {INSTRUCTION_SET} build"
    return f"Hardware: {hardware}. Versions: {', '.join(versions)}."


def write_table(path: Path, rows: list[Row], command: str) -> None:
    """Write the rows as CSV, and beside them a page fragment for the manual to include."""
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(_as_table(rows))
    table = "".join(f"   {line}\n" for line in path.read_text().splitlines())
    path.with_suffix(".rst").write_text(
        f".. csv-table::\n   :header-rows: 1\n\n{table}\n"
        f"Measured by ``{command}``. {describe_machine()}\n"
    )


def draw_chart(tables: list[Path], path: Path) -> None:
    """Draw a bar for every speed-up in the races' CSV files, with the losses in red."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    races = {}
    for table in tables:
        with table.open(newline="") as file:
            if rows := [row for row in csv.DictReader(file) if row.get("Fastest peer")]:
                races[table.stem] = rows
    if not races:
        return
    heights = [len(rows) + 1 for rows in races.values()]
    figure = Figure(figsize=(12, 1 + 0.17 * sum(heights) + 0.3 * len(races)), layout="constrained")
    panels = figure.subplots(len(races), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for panel, (name, rows) in zip(panels, races.items(), strict=True):
        labels = [row.get("Speed-up") for row in rows]
        speed_ups = [float(label[:-1].replace(",", "")) if label else 1 for label in labels]
        bars = panel.barh(
            range(len(rows)),
            [speed_up - 1 for speed_up in speed_ups],
            left=1,
            color=["tab:blue" if speed_up >= 1 else "tab:red" for speed_up in speed_ups],
            tick_label=[f"{row['Problem']}: {row['Call']}" for row in rows],
        )
        panel.bar_label(bars, [label or "mlsvm failed" for label in labels], padding=3, fontsize=8)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(xscale="log", ylim=(len(rows) - 0.3, -0.7))
        panel.set_title(name, loc="left", fontsize=10, fontweight="bold")
        panel.tick_params(labelsize=8, left=False)
        panel.use_sticky_edges = False
        panel.margins(x=0.12)
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.xaxis.set_major_formatter("{x:g}x")
        panel.minorticks_off()
    panels[-1].set_xlabel("The fastest peer's time over mlsvm's (red: mlsvm is slower)")
    figure.savefig(path, dpi=110)


def draw_landmarks(rows: list[Row], path: Path) -> None:
    """Draw each figure of the landmarks suite, with the exact model's as a level line."""
    from matplotlib.figure import Figure

    def read(row: Row, heading: str) -> float:
        return float(row[heading].replace(",", "") or "nan")

    names = list(dict.fromkeys(row["Data"] for row in rows))
    figure = Figure(figsize=(11, 2.5 * len(names)), layout="constrained")
    for name, band in zip(names, figure.subfigures(len(names), squeeze=False)[:, 0], strict=True):
        *fits, exact = (row for row in rows if row["Data"] == name)
        counts = [read(row, "Landmarks") for row in fits]
        band.suptitle(name, fontweight="bold")
        panels = band.subplots(1, 3)
        for panel, heading in zip(panels, ["Accuracy, %", "Fit, s", "Predict, s"], strict=True):
            panel.plot(counts, [read(row, heading) for row in fits], "o-", label="landmarks")
            panel.axhline(read(exact, heading), color="gray", ls="--", label=exact["Landmarks"])
            panel.set(xscale="log", xlabel="n_landmarks", ylabel=heading)
            panel.set_xticks(counts, [row["Landmarks"] for row in fits])
            if heading.endswith(", s"):
                panel.set_ylim(bottom=0)
            panel.minorticks_off()
        panels[2].legend(loc="center left")
    figure.savefig(path, dpi=100)
