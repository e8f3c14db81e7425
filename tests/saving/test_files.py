"""Files that cannot be used are refused in plain words, and a failed save harms nothing."""

import json
import pickle
import threading
import warnings
import zipfile

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import Ridge
from sklearn.preprocessing import FunctionTransformer

from cascadekit import Cascade, ParameterError, load, save
from cascadekit.errors import ModelFileError, VersionWarning
from cascadekit.saving import container
from cascadekit.saving.archive import read_manifest
from tests.saving.helpers import rewrite, table


def test_any_zip_tool_can_read_the_manifest(saved):
    with zipfile.ZipFile(saved) as archive:
        manifest = json.loads(archive.read("manifest.json"))
    assert manifest == read_manifest(saved)
    assert manifest["format"] == 3
    assert manifest["graph"] == [
        {"name": "line", "stage": "ridge"},
        {"name": "tree", "stage": "tree", "after": ["line"], "feeder": "residual"},
    ]
    assert manifest["columns"] == ["a", "b", "c", "kind"]
    assert manifest["categories"] == {"kind": ["film", "gel"]}
    assert (manifest["task"], manifest["outputs"]) == ("regression", ["release"])
    assert manifest["libraries"]["scikit-learn"] == sklearn.__version__
    assert not any("." in name["name"] for name in manifest["code"])


def test_a_file_cut_anywhere_is_refused(saved):
    content = saved.read_bytes()
    for size in [*range(64, len(content), 499), len(content) - 1]:
        saved.write_bytes(content[:size])
        with pytest.raises(ModelFileError, match=r"model\.cascade.*(truncated|altered) or damaged"):
            load(saved)


def test_any_changed_byte_is_refused(saved):
    content = saved.read_bytes()
    for at in [*range(0, len(content), 97), *range(len(content) - 280, len(content), 3)]:
        saved.write_bytes(content[:at] + bytes([content[at] ^ 0x41]) + content[at + 1 :])
        with pytest.raises(ModelFileError, match=r"damaged|not a model|too large"):
            load(saved)


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2\n", pickle.dumps(Ridge()), b"PK\5\6" + bytes(18)]
)
def test_other_files_are_not_taken_for_models(content, path):
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match="not a model written by cascadekit"):
        load(path)


def test_an_oversized_file_is_refused_unread(path):
    with path.open("wb") as file:
        file.truncate(2**33)
    with pytest.raises(ModelFileError, match="too large: 8,589,934,592 bytes"):
        load(path)


def test_a_member_that_would_unpack_past_the_limit_is_refused(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", b" " * (2**25 + 1))
    with pytest.raises(ModelFileError, match=r"too large: 'manifest\.json'"):
        load(path)


def test_save_refuses_what_load_would_find_too_large(path, monkeypatch):
    monkeypatch.setitem(container.MAX_BYTES, "arrays.bin", 100)
    with pytest.raises(ModelFileError, match=r"Cannot save .* too large"):
        save(Cascade().add("it", "ridge").fit(*table()), path)


def test_a_newer_format_says_to_upgrade(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", '{"format": 99}')
    with pytest.raises(ModelFileError, match=r"format 99, which is newer .* Upgrade cascadekit"):
        load(path)


def from_older_libraries(manifest, state):
    manifest["libraries"] |= {"scikit-learn": "1.0.2", "cascadekit": "0.0.1"}
    return json.loads(json.dumps(state).replace(f'"{sklearn.__version__}"', '"1.0.2"'))


def test_other_versions_are_named_once_and_the_model_loads(saved):
    X, _ = table()
    expected = load(saved).predict(X)
    rewrite(saved, from_older_libraries)
    with pytest.warns(VersionWarning) as caught:
        np.testing.assert_array_equal(load(saved).predict(X), expected)
    (warning,) = caught
    assert f"scikit-learn 1.0.2 (here {sklearn.__version__})" in str(warning.message)
    assert "cascadekit 0.0.1 (here" in str(warning.message)
    assert warning.filename == __file__


def test_other_versions_are_named_before_the_state_is_read_and_in_its_error(saved):
    rewrite(saved, lambda manifest, state: from_older_libraries(manifest, ["nonsense"]))
    with warnings.catch_warnings(action="error"), pytest.raises(VersionWarning, match=r"1\.0\.2"):
        load(saved)
    with (
        pytest.warns(VersionWarning),
        pytest.raises(ModelFileError, match=r"nonsense.*saved with .*scikit-learn 1\.0\.2"),
    ):
        load(saved)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (lambda x: x, "has no name to be found by"),
        (threading.Lock(), "cannot be stored without pickle"),
        (iter([1]), "is a generator"),
        ([].append, "has no name"),
    ],
)
def test_a_failed_save_names_the_part_and_keeps_the_old_file(value, words, saved):
    before = saved.read_bytes()
    model = Cascade().add("it", "ridge").fit(*table())
    model.stages_["it"].extra_ = {"key": [0, value]}
    with pytest.raises(ModelFileError, match=rf"\['it'\].*\.extra_\['key'\]\[1\] .*{words}"):
        save(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


class OneWay(Ridge):
    def __setstate__(self, state):
        raise RuntimeError("cannot come back")


def test_a_model_that_would_not_load_is_not_written(path):
    with pytest.raises(ModelFileError, match=r"would not load again .*cannot come back"):
        save(OneWay(), path)
    assert not list(path.parent.iterdir())


def test_saving_again_keeps_the_link_and_the_permissions(saved, tmp_path):
    saved.chmod(0o600)
    (link := tmp_path / "link").symlink_to(saved)
    save(FunctionTransformer(), link)
    assert link.is_symlink()
    assert saved.stat().st_mode & 0o777 == 0o600
    assert read_manifest(saved)["model"] == "FunctionTransformer"


def test_wrong_arguments(tmp_path):
    with pytest.raises(ParameterError, match="a model and then a path"):
        save("model.cascade", Ridge())
    with pytest.raises(ModelFileError, match="does not exist"):
        save(Ridge(), tmp_path / "nowhere" / "model.cascade")
    with pytest.raises(ModelFileError, match="is a folder"):
        save(Ridge(), tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        load(tmp_path / "absent")


def test_a_parameter_added_since_the_save_gets_its_default(path):
    save(Ridge(alpha=3), path)
    rewrite(path, lambda manifest, state: state[3].__delitem__("tol"))
    assert load(path).get_params() == Ridge(alpha=3).get_params()


@pytest.mark.parametrize(
    ("options", "said"), [({}, 1), ({"intervals": True}, 0), ({"intervals": False}, 0)]
)
def test_fits_that_were_not_asked_for_are_mentioned_once(options, said, tmp_path, caplog):
    model = Cascade().add("line", "mrm").fit(np.arange(40.0)[:, None], np.arange(40) % 7 / 2)
    for _ in range(2):
        save(model, tmp_path / "m.cascade", **options)
    assert caplog.text.count("Pass intervals=False to skip") == said
