"""Time cascadekit beside its peers, in one run and on one thread each, and print the ratios."""

import argparse
import importlib
import pkgutil
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import speed


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(speed.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("subjects", nargs="*", help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    args = parser.parse_args()
    if unknown := set(args.subjects) - set(known):
        parser.error(f"unknown subjects: {', '.join(sorted(unknown))}")
    print("| Work | Peer | Ours | Theirs | Ratio | Note |\n|---|---|---|---|---|---|")
    for subject in args.subjects or known:
        try:
            module = importlib.import_module(f"{speed.__name__}.{subject}")
            with threadpool_limits(1):
                for row in module.rows(args.data):
                    print(
                        f"| {row.work} | {row.peer} | {row.ours:.3g} {row.unit} "
                        f"| {row.theirs:.3g} {row.unit} | {row.ratio:.3g}x | {row.note} |",
                        flush=True,
                    )
        except (FileNotFoundError, ModuleNotFoundError) as error:
            print(f"| {subject} | | | | | skipped: {error} |")


if __name__ == "__main__":
    main()
