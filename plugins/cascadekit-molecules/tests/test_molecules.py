"""The featurizers give RDKit's own numbers, and the search finds the molecules."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from cascadekit_molecules import Descriptors, Fingerprints, featurizers
from cascadekit_molecules.smiles import holds_molecules
from rdkit import Chem
from rdkit.Chem import Crippen

from cascadekit import Cascade, CascadeSearch, StageError, from_spec, load, save, to_spec
from cascadekit.testing import check_stage

ENDS = ["", "O", "N", "Cl", "C(=O)O", "c1ccccc1", "C1CCCCC1", "S", "Br", "C#N"]
SMILES = ["C" * length + end for length in range(1, 7) for end in ENDS]
X = pd.DataFrame({"smiles": SMILES}, index=range(100, 160))
Y = np.array([Crippen.MolLogP(Chem.MolFromSmiles(smiles)) for smiles in SMILES])
BROKEN = X.assign(smiles=X.smiles.mask(X.index == 117, "C1CC"))


def model(stage="descriptors"):
    return Cascade().add("f", stage, columns="smiles").add("top", "ridge", "f", "only")


@pytest.mark.parametrize("stage", [Descriptors(), Fingerprints(size=64)], ids=repr)
def test_the_contract(stage):
    check_stage(stage, X[::2], Y[::2], task="regression")


def test_descriptors_have_known_values_and_heed_letter_case():
    cells = pd.DataFrame({"a": ["C1CCCCC1", "c1ccccc1", None], "b": ["O", " O ", ""]})
    features = Descriptors(compress=False).fit_transform(cells).reshape(3, 2, -1)
    weights = features[:, :, list(featurizers.DESCRIPTORS).index("MolWt")]
    np.testing.assert_allclose(weights, [[84.16, 18.02], [78.11, 18.02], [np.nan] * 2], atol=0.01)
    compressed = Descriptors().fit_transform(cells)
    np.testing.assert_allclose(np.sinh(compressed), features.reshape(3, -1))


def test_salts_metals_and_radicals_have_descriptors():
    cells = pd.DataFrame({"smiles": ["[Na+].[Cl-]", "C[Hg]C", "[CH3]", "[H][H]", "[U]", "*C"]})
    assert np.isfinite(Descriptors().fit_transform(cells)).mean(axis=1).min() > 0.8


def test_fingerprints_count_atoms_whatever_the_spelling():
    cells = pd.DataFrame({"smiles": ["CCCCO", "OCCCC"]})
    first, second = Fingerprints(radius=0).fit_transform(cells)
    assert sorted(first[first > 0]) == [1, 1, 3]  # CH3, OH and three CH2.
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("stage", ["descriptors", "fingerprints"])
def test_an_invalid_molecule_is_named_with_its_row(stage, capfd):
    message = "'smiles' holds 'C1CC' in row 117, which is no valid SMILES"
    with pytest.raises(StageError, match=message):
        model(stage).fit(BROKEN, Y)
    with pytest.raises(StageError, match=message):
        model(stage).fit(X, Y).predict(BROKEN)
    assert capfd.readouterr().err == ""


def test_files_and_specs_need_no_trust(tmp_path):
    fitted = model(Fingerprints(radius=1)).fit(X, Y)
    save(fitted, tmp_path / "model.cascade")
    for other in (load(tmp_path / "model.cascade"), from_spec(to_spec(fitted)).fit(X, Y)):
        np.testing.assert_array_equal(other.predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    "cells", [["C", "N", "S", "CO"], ["CCO is ethanol", "CCC too"], ["red", "CCO"], [None], [1, 2]]
)
def test_other_text_is_not_taken_for_molecules(cells):
    assert not holds_molecules(pd.Series(cells))


@pytest.mark.parametrize("y", [Y, np.where(np.median(Y) < Y, "oily", "watery")], ids=["y", "class"])
def test_the_search_tries_them_and_describes_each_molecule_once(y, monkeypatch):
    seen, describe = Counter(), featurizers._descriptors

    def counted(molecule):
        seen[Chem.MolToSmiles(molecule)] += 1
        return describe(molecule)

    monkeypatch.setattr(featurizers, "_descriptors", counted)
    search = CascadeSearch(None, 4, cv=3, progress=False).fit(X, y)
    assert {trial.name: trial.status for trial in search.trials_}["molecule_process"] == "scored"
    assert list(seen.values()) == [1] * len(X)


def test_the_search_names_an_invalid_molecule_and_goes_on():
    with pytest.warns(UserWarning, match="'C1CC' in row 117"):
        CascadeSearch(None, 1, progress=False).fit(BROKEN, Y)
