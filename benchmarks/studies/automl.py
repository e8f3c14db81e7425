"""CascadeSearch at 3, 15 and 30 s beside AutoGluon and FLAML at 30 s, on one core each.

Runs `benchmarks.automl_worker` for whatever `--results` does not hold yet. The peers need an
interpreter of their own, with `autogluon.tabular[lightgbm,catboost,xgboost]` and `flaml[automl]`.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

OURS, PEERS, PEER_SECONDS = "cascadekit", ("autogluon", "flaml"), 30
TITLES = {"tabular": "Regression: test RMSE", "classification": "Classification: test log loss"}


def work(python: Path | str, system: str, seconds: float, args: argparse.Namespace) -> list[dict]:
    command = [python, "-m", "benchmarks.automl_worker", system, f"--data={args.data.resolve()}"]
    command += [f"--seconds={seconds}", f"--core={args.core}"]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    root = Path(__file__).parents[2]
    lines = subprocess.check_output(command, cwd=root, env=os.environ | threads, text=True)
    if args.save:
        with args.save.open("a") as file:
            file.write(lines)
    return parse(lines)


def parse(lines: str) -> list[dict]:
    return [json.loads(line) for line in lines.splitlines() if line.startswith("{")]


def show(title: str, table: pd.DataFrame) -> None:
    table = table.reset_index()
    print(f"\n### {title}\n\n| {' | '.join(table.columns)} |\n|{'---|' * table.shape[1]}")
    for row in table.itertuples(index=False):
        print("|", " | ".join(f"{v:.4g}" if isinstance(v, float) else str(v) for v in row), "|")


def report(runs: pd.DataFrame) -> None:
    runs = runs.assign(run=runs["system"] + runs["budget"].map(" {:g} s".format))
    order = runs.sort_values(["system", "budget"]).drop_duplicates("run")
    ours = order.loc[order["system"] == OURS, "run"].tolist()
    peers = order.loc[order["system"] != OURS, "run"].tolist()
    for folder, title in TITLES.items():
        part = runs[runs["folder"] == folder]
        # Only the splits that every run has, so that the means are of the same rows.
        errors = (
            part.pivot_table("error", ["table", "seed"], "run").dropna().groupby("table").mean()
        )
        if errors.empty:
            continue
        show(f"{title}, mean over the seeds", errors[ours + peers])
        pairs = [(one, peer) for peer in peers for one in ours]
        ratios = pd.DataFrame(
            {f"{one} / {peer}": errors[one] / errors[peer] for one, peer in pairs}
        )
        summary = [np.exp(np.log(ratios).mean()), ratios.median(), ratios.max()]
        summary = pd.DataFrame(summary, ["geometric mean", "median", "worst"])
        show(f"{title}, ratios", pd.concat([ratios, summary]).round(3).rename_axis("table"))
    share, row = runs["fit_seconds"] / runs["budget"], 1000 * runs["row_seconds"]
    costs = {
        "fit / budget, least": share.groupby(runs["run"]).min(),
        "fit / budget, median": share.groupby(runs["run"]).median(),
        "fit / budget, most": share.groupby(runs["run"]).max(),
        "one row, median ms": row.groupby(runs["run"]).median(),
        "one row, most ms": row.groupby(runs["run"]).max(),
    }
    show("Time", pd.DataFrame(costs).loc[ours + peers])
    latency = runs.pivot_table("row_seconds", "table", "run")
    for peer in peers:
        for one in ours:
            gain = (latency[peer] / latency[one]).dropna()
            found = f"median {gain.median():.1f}x, least {gain.min():.1f}x"
            print(f"\nOne row, {peer} over {one}: {found}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--results", type=Path, nargs="*", default=[], help="saved JSON lines")
    parser.add_argument("--save", type=Path, help="a file to which new results are appended")
    parser.add_argument("--peers-python", type=Path, help="the peers' interpreter")
    parser.add_argument("--seconds", type=float, nargs="*", default=[3, 15, 30], help="our budgets")
    parser.add_argument("--core", type=int, default=0)
    args = parser.parse_args()
    runs = [run for path in args.results for run in parse(path.read_text())]
    done = {(run["system"], run["budget"]) for run in runs}
    missing = [peer for peer in PEERS if (peer, PEER_SECONDS) not in done]
    if missing and not args.peers_python:
        parser.error(f"no results of {' or '.join(missing)}: give --results or --peers-python")
    for peer in missing:
        runs += work(args.peers_python.absolute(), peer, PEER_SECONDS, args)
    for seconds in args.seconds:
        if (OURS, seconds) not in done:
            runs += work(sys.executable, OURS, seconds, args)
    report(pd.DataFrame(runs))


if __name__ == "__main__":
    main()
