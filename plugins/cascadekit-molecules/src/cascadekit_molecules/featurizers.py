"""Stages that turn columns of SMILES into numbers."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase
from rdkit.Chem import rdFingerprintGenerator
from rdkit.Chem.Descriptors import descList

from cascadekit import Array, Featurizer, component, integer, one_of, param
from cascadekit_molecules.smiles import read_molecules

# "qed" only combines other descriptors, and takes over a quarter of the time of all.
DESCRIPTORS = {name: function for name, function in descList if name != "qed"}


@component
class Descriptors(Featurizer):
    """RDKit's two-dimensional descriptors, some 200, of each column of SMILES.

    Args:
        compress: Whether to take the inverse hyperbolic sine of each. Some span many orders of
            magnitude, and would otherwise swamp any distance between molecules.
    """

    compress: bool = param(True, one_of(True, False))

    def featurize(self, cells: pd.DataFrame) -> Array:
        with rdBase.BlockLogs():
            features = _each_molecule(cells, _descriptors, len(DESCRIPTORS))
        features[np.isinf(features)] = np.nan  # Partial charges diverge for some elements.
        return np.arcsinh(features) if self.compress else features


@component
class Fingerprints(Featurizer):
    """Morgan fingerprints of each column of SMILES: how often each neighbourhood of atoms occurs.

    Args:
        radius: How many bonds a neighbourhood reaches from its central atom.
        size: The number of features into which the neighbourhoods are hashed.
    """

    radius: int = param(2, integer(0))
    size: int = param(1024, integer(1))

    def featurize(self, cells: pd.DataFrame) -> Array:
        generator = rdFingerprintGenerator.GetMorganGenerator(radius=self.radius, fpSize=self.size)
        return _each_molecule(cells, generator.GetCountFingerprintAsNumPy, self.size)


def _descriptors(molecule: Chem.Mol) -> Array:
    values = np.full(len(DESCRIPTORS), np.nan)
    for j, function in enumerate(DESCRIPTORS.values()):
        with suppress(ValueError, RuntimeError, ArithmeticError):  # It is undefined here.
            values[j] = function(molecule)
    return values


def _each_molecule(cells: pd.DataFrame, describe: Callable[[Chem.Mol], Array], width: int) -> Array:
    """Return `width` features for each column, side by side. Those of an empty cell are NaN."""
    features = np.full((*cells.shape, width), np.nan)
    for j, (_, column) in enumerate(cells.items()):
        for i, molecule in enumerate(read_molecules(column)):
            if molecule is not None:
                features[i, j] = describe(molecule)
    return features.reshape(len(cells), -1)
