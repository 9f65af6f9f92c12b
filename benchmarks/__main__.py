"""Measure unbraid beside its peers, and print the figures as Markdown."""

import argparse
import os
import sys
import time
from importlib import import_module

SECTIONS = ("speed", "scale", "service", "serving", "accuracy", "features", "columns")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--quick", action="store_true", help="fewer models and smaller inputs")
    parser.add_argument("--only", default="", help="a regular expression for the lines' names")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}")

    # Before numpy loads. R and the server inherit it.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    from benchmarks.measure import Run, hardware
    from benchmarks.models import CURVES, GROUPS
    from benchmarks.scoring import fit_to

    for model in (CURVES["crossing"], GROUPS["normal"]):
        fit_to(model.arguments(500))  # Load what a first fit loads.
    print(hardware())
    run = Run(arguments.quick, arguments.only)
    if run.quick:
        print("\nA quick run: the targets are meant for the full one.")
    for section in arguments.sections or SECTIONS:
        start = time.monotonic()
        import_module(f"benchmarks.{section}").report(run)
        print(f"{section} took {time.monotonic() - start:.0f} s.", file=sys.stderr)
    if run.failed:
        sys.exit(f"Not measured: {'; '.join(run.failed)}.")


if __name__ == "__main__":
    main()
