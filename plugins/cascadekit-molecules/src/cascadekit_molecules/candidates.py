"""What the search tries on a table with molecules."""

from collections.abc import Iterator

from cascadekit.search import Candidate, Problem

_SECONDS_PER_MOLECULE = 0.001
_PROCESS_SECONDS_PER_ROW = 0.0005
_PROCESS = {"kernel": "matern32", "spread": 0.7, "tuning_rows": 400, "steps": 30}
_BOOSTING = {"rounds": 800, "learning_rate": 0.06, "leaves": 8, "column_share": 0.25}


def candidates(problem: Problem) -> Iterator[Candidate]:
    """Yield learners that see the table and the features of its molecules, if it has any."""
    columns = _molecule_columns(problem)
    if not columns:
        return
    # A featurizer's fits cost nothing: it sees each row once in the whole search.
    once = _SECONDS_PER_MOLECULE * len(problem.X) * len(columns)
    descriptors = Candidate("descriptors", "descriptors", seconds=0, setup=once, columns=columns)
    fingerprints = Candidate("fingerprints", "fingerprints", {"radius": 1}, 0, columns=columns)

    def learner(name: str, stage: str, *parents: Candidate) -> Candidate:
        stage = stage if problem.task == "regression" else f"{stage}_classifier"
        return Candidate(f"molecule_{name}", stage, after=parents, feeder="append")

    process = learner("process", "gaussian_process", descriptors).with_params(**_PROCESS)
    # The stated times keep a short search from describing molecules that it cannot learn from.
    seconds = _PROCESS_SECONDS_PER_ROW * problem.rows
    one_scale = process.with_params(spread=0.0).replace(seconds=seconds / 3)
    yield process.replace(seconds=seconds, cheaper=one_scale)
    yield learner("network", "ann", descriptors).replace(tier=1)
    boosting = learner("boosting", "leafwise_boosting", descriptors, fingerprints)
    yield boosting.with_params(**_BOOSTING).replace(tier=1)


def _molecule_columns(problem: Problem) -> list[str]:
    schema = problem.X.columns
    written = [name for name in schema.names if schema.kind(name) in ("text", "category")]
    if not written:
        return []
    # Imported only now, since every search asks for these candidates.
    from cascadekit_molecules.smiles import holds_molecules, read_molecules

    cells = problem.X.select(written).own_cells()
    found = [name for name in written if holds_molecules(cells[name])]
    for name in found:
        read_molecules(cells[name].drop_duplicates())  # The search shows the error as a warning.
    return found
