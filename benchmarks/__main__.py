"""The command line."""

import argparse
import shlex
import sys
from pathlib import Path

import benchmarks
from benchmarks import report
from benchmarks.measure import Bench
from benchmarks.suites import RACES, STUDIES, SUITES

MANUAL = Path(__file__).parents[1] / "docs" / "measured"


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    studies = "\n".join(f"  {study.__name__:14}{study.__doc__}" for study in STUDIES)
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=benchmarks.__doc__,
        epilog=f"suites that race the peers:\n  {', '.join(RACES)}\n\nother suites:\n{studies}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="+", choices=[*SUITES, "all"], metavar="suite")
    parser.add_argument("-k", default="", metavar="TEXT", help="only problems with it in the name")
    parser.add_argument("--alone", action="store_true", help="measure mlsvm without its peers")
    parser.add_argument(
        "--write",
        nargs="?",
        const=MANUAL,
        type=Path,
        metavar="FOLDER",
        help="write the tables and redraw the chart, by default in docs/measured",
    )
    return parser.parse_args()


def main() -> None:
    """Run the suites, and exit with a list of what failed."""
    arguments = parse_arguments()
    bench = Bench(arguments.k, arguments.alone)
    options = ["-k", arguments.k] * bool(arguments.k) + ["--alone"] * arguments.alone
    print(report.describe_machine(), flush=True)
    has_results = False
    for name in SUITES if "all" in arguments.suites else arguments.suites:
        if not (rows := list(SUITES[name](bench))):
            continue
        has_results = True
        report.print_table(name, rows)
        if folder := arguments.write:
            folder.mkdir(parents=True, exist_ok=True)
            command = shlex.join(["python", "-m", "benchmarks", name, *options])
            report.write_table(folder / f"{name}.csv", rows, command)
            if name == "landmarks":
                report.draw_landmarks(rows, folder / "landmarks.png")
            if name in RACES:
                tables = [folder / f"{race}.csv" for race in RACES]
                report.draw_chart(list(filter(Path.exists, tables)), folder / "speed.png")
    if not has_results:
        sys.exit(f"No problem in these suites has {arguments.k!r} in its name.")
    if bench.failures:
        sys.exit("\n  ".join(["\nFailed:", *bench.failures]))


if __name__ == "__main__":
    main()
