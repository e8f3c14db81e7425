"""Release curves of unseen formulations: `python -m benchmarks.studies.release --data DIR`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection import GroupShuffleSplit

from cascadekit import Cascade
from cascadekit_plugins.release import ReleaseCascade

Case = tuple[pd.DataFrame, pd.Series, pd.Series, pd.Series]
LEARNED_ONLY = "injectables, early release as measured columns"


def problems(data: Path) -> Iterator[tuple[str, Case]]:
    """Yield features with a column `Time`, the fraction released, groups and profiles."""
    table = pd.read_csv(data / "release" / "injectables.csv")
    labels = table["Release"], table["DP_Group"], table["Experimental_index"]
    X = table.drop(columns=[label.name for label in labels])
    yield "injectables", (X.drop(columns=X.filter(like="T=").columns), *labels)
    yield "injectables, early release", (X, *labels)
    yield LEARNED_ONLY, (X, *labels)
    table = pd.read_csv(data / "release" / "liposome_profiles.csv").merge(
        pd.read_csv(data / "release" / "liposome_formulations.csv"), on="IVR_ID"
    )
    X = table.drop(columns=["IVR_ID", "formulation_ID", "API_ID", "API_name", "release_percent"])
    labels = table["release_percent"] / 100, table["API_name"], table["IVR_ID"]
    yield "liposomes, by drug", (X.rename(columns={"time_h": "Time"}), *labels)


def impossible(times: pd.Series, predicted: np.ndarray, profile: pd.Series) -> int:
    """Count the curves that fall, leave 0..1, or do not start at 0."""
    points = pd.DataFrame({"t": times, "y": predicted, "profile": profile}).sort_values("t")
    falls = points.groupby("profile")["y"].diff() < -1e-12
    wrong = falls | ~points["y"].between(0, 1) | ((points["t"] == 0) & (points["y"] != 0))
    return points["profile"][wrong].nunique()


def one_split(problem: Case, seed: int, bands: bool, measured: list[str]) -> dict[str, float]:
    """Bannigan's protocol: a fifth of the groups is held out."""
    X, y, groups, profile = problem
    splitter = GroupShuffleSplit(n_splits=1, test_size=0.2, random_state=seed)
    train, test = next(splitter.split(X, y, groups))
    model = ReleaseCascade(time="Time", scale="fraction", random_state=0, measured=measured)
    model.fit(X.iloc[train], y.iloc[train], groups=groups.iloc[train])
    X = X.drop(columns=measured)
    known, new, actual = (X.iloc[train], y.iloc[train]), X.iloc[test], y.iloc[test]
    forest = Cascade().add("forest", RandomForestRegressor(random_state=0)).fit(*known)
    by_time = IsotonicRegression(out_of_bounds="clip").fit(known[0]["Time"], known[1])
    ours, theirs = model.predict(new), forest.predict(new)
    result = {
        "ours": np.mean(abs(ours - actual)),
        "trees": np.mean(abs(model.predict_stages(new)["trees"] - actual)),
        "forest": np.mean(abs(theirs - actual)),
        "time": np.mean(abs(by_time.predict(new["Time"]) - actual)),
        "curves": profile.iloc[test].nunique(),
        "impossible": impossible(new["Time"], ours, profile.iloc[test]),
        "forest impossible": impossible(new["Time"], theirs, profile.iloc[test]),
        "coverage": np.nan,
        "width": np.nan,
    }
    if bands:
        lower, upper = model.predict_interval(new, 0.9).T
        # No possible curve holds a measurement past 0..1, or the trivial point at time zero.
        inside = actual.clip(0, 1).between(lower, upper)[new["Time"] > 0]
        result |= {"coverage": inside.mean(), "width": (upper - lower)[new["Time"] > 0].mean()}
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--no-bands", action="store_true", help="Skip the slowest part.")
    options = parser.parse_args()
    print(
        "| Data | MAE | SD over splits | Range | Its trees | Forest | Time only "
        "| Impossible curves (forest's) | 90% band covers | Band width |\n" + "|---" * 10 + "|"
    )
    for name, problem in problems(options.data):
        measured = list(problem[0].filter(like="T=")) if name == LEARNED_ONLY else []
        bands = not (options.no_bands or measured)  # With measured columns they take minutes.
        splits = pd.DataFrame(
            one_split(problem, seed, bands, measured) for seed in range(options.splits)
        )
        mean, total, ours = splits.mean(), splits.sum(), splits["ours"]
        of_bands = f"{mean['coverage']:.1%} | {mean['width']:.2f}" if bands else "|"
        print(
            f"| {name} | {mean['ours']:.4f} | {ours.std():.3f} "
            f"| {ours.min():.3f} to {ours.max():.3f} | {mean['trees']:.4f} "
            f"| {mean['forest']:.4f} | {mean['time']:.4f} "
            f"| {total['impossible']:.0f} ({total['forest impossible']:.0f}) of "
            f"{total['curves']:.0f} | {of_bands} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
