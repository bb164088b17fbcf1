"""The command line of `./x bench`."""

import argparse
import gc
import os
import sys
from pathlib import Path

from . import report, store
from .results import Results


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive integer")
    return int(text)


def _box(text: str) -> tuple[int, int]:
    columns, _, rows = text.partition("x")
    return _positive(columns), _positive(rows)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./x bench",
        description="Races ICON4Py's programs and our examples on stencil-mlir and its peers. See docs/benchmarks.md.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--programs", default="*", help="shell patterns, separated by commas; '^pattern' leaves programs out")
    add("--backends", default="*", help="separated by commas; all are checked against the first that runs")
    add("--grid", default="R2B5", help="an ICON grid file, the name of a global grid to generate, or `simple`")
    add("--model-grid", default="R2B4", help="the global grid to generate for whole steps of the model")
    add("--box", type=_box, default="256x256", metavar="COLUMNSxROWS", help="the grid of the Cartesian programs")
    add("--levels", type=_positive, default=80, help="full levels")
    add("--captures", type=Path, metavar="FOLDER", help="take inputs from the calls captured there, on the same grid")
    add("--precision", choices=["double", "mixed"], default="double", help="of ICON4Py's types")
    add("--rounds", type=_positive, default=9, help="timings of each backend")
    add("--jobs", type=_positive, default=len(os.sched_getaffinity(0)), help="compilations at a time")
    add("--build", choices=["missing", "only", "none"], default="missing", help="of the peers; 'only' times nothing")
    add("--build-timeout", type=_positive, default=3600, metavar="SECONDS", help="for each build of a peer")
    add("--kernels", action="store_true", help="list our kernels, with their times")
    add("--list", action="store_true", help="only list the programs")
    add("--csv", type=Path, metavar="FILE", help="write the table")
    add("--json", type=Path, metavar="FILE", help="write every measurement")
    add("--compare", type=Path, nargs=2, metavar="JSON", help="only show what changed between two runs")
    return parser


def _run(options: argparse.Namespace) -> bool:
    """Runs the benchmark, and returns whether every backend ran without failing or giving a wrong result."""
    os.environ["FLOAT_PRECISION"] = options.precision
    # GT4Py takes seconds to import, which `--help` and `--compare` need not wait for.
    from . import backends, cartesian, columns, icon, machine, model, peers, programs, race
    from . import grid as grids

    others = {name: f"{case.group}.{name}" for name, case in cartesian.CASES.items()} | {
        name: f"columns.{name}" for name in columns.CASES
    }
    others["jw"] = "a step of the Jablonowski-Williamson run, with its dycore and diffusion"
    names = programs.select(options.programs, others)
    chosen = backends.parse(backends.DEFAULT if options.backends == "*" else options.backends)
    if options.list:
        print("\n".join(f"{name:22} {others.get(name) or programs.BENCHMARKS[name].path}" for name in names))
        return True
    if options.captures and not any(options.captures.glob("*.npz")):
        raise ValueError(f"{options.captures} holds no captures")
    for file in filter(None, [options.json, options.csv]):
        if file.exists() and Path(options.grid).exists() and file.samefile(options.grid):
            raise ValueError(f"{file} is the grid, and would be replaced")
        file.parent.mkdir(parents=True, exist_ok=True)
    grid = grids.load(options.grid, options.levels)
    are_built = True
    if options.build != "none":
        single = [name for name in names if name not in others]
        are_built = peers.build_missing(single, chosen, options.grid, grid, options.jobs, options.build_timeout)
        if "jw" in names:
            model.build_missing(chosen, options.model_grid, options.levels)
    if options.build == "only":
        return are_built

    results = Results(machine.describe(grid, any(backend.kind == "gpu" and not backend.obstacle for backend in chosen)))
    results.head["box"] = " x ".join(map(str, options.box))
    table = report.Table([*names, *model.ROWS], [backend.label for backend in chosen])
    print(table.head(results), flush=True)

    def subject(name: str) -> backends.Subject:
        if name in cartesian.CASES:
            return cartesian.Program(name, (*options.box, options.levels))
        if name in columns.CASES:
            return columns.Program(name, grid.sizes["Cell"], options.levels)
        return icon.Program(name, grid, options.captures)

    gc.freeze()
    for name in names:
        if name == "jw":
            rows = model.race(chosen, options.model_grid, options.levels, options.rounds)
        else:
            rows = race.race(subject(name), chosen, options.rounds, options.jobs)
        gc.collect()  # Frees the program's fields, which take gigabytes.
        results.rows += rows
        print("\n".join(table.row(results, row, options.kernels) for row in rows), flush=True)
        # The files are written after each program, so that an interrupted run keeps its results so far.
        if options.json:
            results.save(options.json)
        if options.csv:
            store.write(options.csv, report.to_csv(results).encode())
    print(f"\n{report.summary(results)}")
    return not any(row.verdict in ("wrong", "failed") for row in results.rows)


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        if options.compare:
            print(report.comparison(*map(Results.load, options.compare)))
            return 0
        return 0 if _run(options) else 1
    except (OSError, ValueError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
