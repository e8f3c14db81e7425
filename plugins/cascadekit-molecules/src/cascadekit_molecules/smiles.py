"""Reads a column of SMILES, and tells one from other text."""

from typing import Any

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase

from cascadekit import DataError

_SAMPLE = 100
_MOST = 0.8
# Labels such as "C", "N" and "CO" are valid SMILES too.
_FEWEST_ATOMS = 3


def parse(cell: Any) -> Chem.Mol | None:
    """Return the molecule that a cell spells, or None."""
    # RDKit would take whatever follows a space for the molecule's name.
    if not isinstance(cell, str) or len(cell.split()) != 1:
        return None
    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(cell.strip())


def read_molecules(column: pd.Series) -> list[Chem.Mol | None]:
    """Return each row's molecule, and None for an empty cell. An invalid one is an error."""
    molecules = []
    for row, cell in column.items():
        molecule = parse(cell)
        is_empty = pd.isna(cell) is True or not str(cell).strip()
        if molecule is None and not is_empty:
            raise DataError(
                f"Column {column.name!r} holds {cell!r} in row {row}, which is no valid SMILES. "
                "Correct the cell, or leave it empty if the molecule is unknown."
            )
        molecules.append(molecule)
    return molecules


def holds_molecules(column: pd.Series) -> bool:
    """Tell whether most of a column's different cells are SMILES of more than a few atoms."""
    cells = column.dropna().drop_duplicates()
    sample = [parse(cell) for cell in cells.iloc[:: 1 + len(cells) // _SAMPLE]]
    sizes = [molecule.GetNumAtoms() for molecule in sample if molecule is not None]
    return len(sizes) > _MOST * len(sample) and bool(np.median(sizes) >= _FEWEST_ATOMS)
