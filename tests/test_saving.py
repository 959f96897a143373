import json
import pickle
import subprocess
import sys
import zipfile
from datetime import date

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import labeljury as lj
from labeljury.core.registry import MODELS
from labeljury.data.records import RECORD_BY_TAG
from labeljury.io.saved.migrations import VERSION
from tests.saved.make import FOLDER

CROWD = lj.simulate.gvlc(200, 5)
FIXTURES = sorted(FOLDER.glob("v*/*.jury"))


@pytest.fixture
def saved(tmp_path):
    lj.fuse(CROWD.votes, "one-coin").save(tmp_path / "fit.jury")
    return tmp_path / "fit.jury"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def test_every_model_has_a_fixture():
    assert {name for name, m in MODELS.items() if "labeljury" in m.__module__} <= {
        path.stem for path in FIXTURES if path.parent.name == f"v{VERSION}"
    }


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_version_open_whole(path):
    stored = json.loads(path.with_suffix(".json").read_text())
    tables = {name: None if own is None else pl.DataFrame(own) for name, own in stored.items()}
    before, result = path.read_bytes(), lj.load(path)
    found = {"labels": result.labels}
    if tables["votes"] is not None:
        found["predicted"] = result.predict(tables["votes"], features=tables["features"])
    for name, own in found.items():
        assert_frame_equal(own.select(tables[name].columns), tables[name], check_dtypes=False)
    assert result.workers.height == 4
    assert path.read_bytes() == before
    if result.votes.kind == "single":
        assert result.update(tables["votes"]).votes.n_workers == 5


def test_the_fixtures_hold_every_record():
    """So a class or a field that is renamed without its saved name fails the test above."""
    held = set()
    for path in (FOLDER / f"v{VERSION}").glob("*.jury"):
        with zipfile.ZipFile(path) as archive:
            held |= {
                node.get("record") for node in json.loads(archive.read("manifest.json"))["nodes"]
            }
    ours = {tag for tag, known in RECORD_BY_TAG.items() if "labeljury" in known.cls.__module__}
    assert ours <= held


@pytest.mark.parametrize("path", sorted(FOLDER.glob("v1/*.jury")), ids=lambda path: path.stem)
def test_a_migrated_fit_keeps_its_gold_and_saves_again(path, tmp_path):
    old = lj.load(path)
    old.save(tmp_path / "again.jury")
    again = lj.load(tmp_path / "again.jury")
    assert_frame_equal(pl.concat(again.batches()), pl.concat(old.batches()), check_exact=True)
    assert again.summary() == old.summary()
    if old.votes.kind == "single" and "silence" not in path.stem:
        assert again.workers["n_gold"].to_list() == [3] * 4


@pytest.mark.slow
def test_another_process_predicts_the_same_bits(tmp_path):
    result = lj.fuse(CROWD.votes.to_pandas(), features=CROWD.features)
    result.save(tmp_path / "fit.jury", votes=False)
    CROWD.votes.write_parquet(tmp_path / "votes.parquet")
    CROWD.features.write_parquet(tmp_path / "features.parquet")
    line = "-m labeljury predict fit.jury votes.parquet --features features.parquet -o out.parquet"
    subprocess.run([sys.executable, *line.split()], cwd=tmp_path, check=True)
    expected = result.predict(CROWD.votes, features=CROWD.features)
    assert pl.read_parquet(tmp_path / "out.parquet").select(expected.columns).equals(expected)


def test_types_and_settings_come_back(tmp_path):
    votes = pd.DataFrame(
        {
            "task": [date(2020, 1, 1)] * 2 + [date(2020, 1, 2)] * 2,
            "worker": pd.array([1, 2, 1, 2], "Int32"),
            "label": pd.Categorical(["lo", "hi", "hi", "hi"], ["lo", "hi"], ordered=True),
        }
    )
    result = lj.GLAD(worker_priors={1: (2, 0.5)}, class_prior={"lo": 1, "hi": 2}).fit(votes)
    result.save(tmp_path / "fit.jury")
    loaded = lj.load(tmp_path / "fit.jury")
    assert loaded.model == result.model
    pd.testing.assert_frame_equal(loaded.labels, result.labels)
    pd.testing.assert_frame_equal(loaded.workers, result.workers)


def test_the_small_form_holds_no_task_and_says_what_it_cannot_do(tmp_path):
    lj.fuse(CROWD.votes, "gvlc", features=CROWD.features).save(tmp_path / "fit.jury", votes=False)
    with zipfile.ZipFile(tmp_path / "fit.jury") as archive:
        tables = [pl.read_parquet(archive.read(n)) for n in archive.namelist() if "parquet" in n]
    assert max(table.height for table in tables) == 5
    small = lj.load(tmp_path / "fit.jury")
    assert small.predict(features=CROWD.features).height == 200
    for ask in (
        lambda: small.labels,
        lambda: small.workers,
        small.summary,
        small.report,
        lambda: small.next(1),
        lambda: small.update(CROWD.votes),
    ):
        with pytest.raises(lj.SettingError, match="saved without its votes"):
            ask()


def test_a_users_classifier_is_refused_and_the_old_file_stays(saved):
    result, before = (
        lj.Raykar(classifier=LogisticRegression()).fit(CROWD.votes, features=CROWD.features),
        saved.read_bytes(),
    )
    with pytest.raises(lj.SettingError, match=r"LogisticRegression.*only as code"):
        result.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_truncated_and_corrupted_files(saved):
    whole = saved.read_bytes()
    middle = whole.index(b"\x93NUMPY") + 140
    for damaged in (
        whole[:70],
        whole[: len(whole) // 2],
        whole[:-3],
        whole[:middle] + b"\xff" + whole[middle + 1 :],
    ):
        saved.write_bytes(damaged)
        with pytest.raises(lj.InputError, match="cut short or damaged"):
            lj.load(saved)


def test_foreign_missing_and_newer_files(saved):
    rewrite(saved, lambda manifest, _: manifest.update(version=VERSION + 1))
    with pytest.raises(lj.InputError, match="newer labeljury"):
        lj.load(saved)
    for content in (b"", pickle.dumps([1]), b"PK\x05\x06" + bytes(18)):
        saved.write_bytes(content)
        with pytest.raises(lj.InputError, match="not a saved fit"):
            lj.load(saved)
    with pytest.raises(lj.InputError, match="There is no file"):
        lj.load(saved.parent / "absent.jury")


def test_a_pickle_in_place_of_an_array_is_refused(saved):
    def swap(manifest, members):
        members[next(name for name in members if name.endswith(".npy"))] = pickle.dumps([1])

    rewrite(saved, swap)
    with pytest.raises(lj.InputError, match="damaged"):
        lj.load(saved)


@pytest.mark.parametrize(
    ("model", "setting", "expected"),
    [
        (lj.GLAD(class_prior=pd.Series({0: 1.0, 1: 2.0})), "class_prior", {0: 1.0, 1: 2.0}),
        (lj.GLAD(class_prior=range(1, 3)), "class_prior", (1, 2)),
        (lj.GLAD(task_priors={"t1": pd.Series([1, 2])}), "task_priors", {"t1": {0: 1, 1: 2}}),
    ],
)
def test_a_setting_comes_back_whatever_held_it(model, setting, expected, tmp_path):
    model.fit(CROWD.votes.head(300)).save(tmp_path / "fit.jury")
    loaded = lj.load(tmp_path / "fit.jury")
    assert getattr(loaded.model, setting) == expected
    assert loaded.update(CROWD.votes.tail(700)).labels.height == 200


@pytest.mark.parametrize(
    "add",
    [
        lambda nodes: nodes[0]["fields"].update(extra=1),
        lambda nodes: nodes.append({"record": "Novelty", "fields": {}}),
        lambda nodes: nodes.append({"novelty": None}),
    ],
)
def test_what_a_later_release_added_is_not_called_damage(saved, add):
    rewrite(saved, lambda manifest, _: add(manifest["nodes"]))
    with pytest.raises(lj.InputError, match="newer labeljury"):
        lj.load(saved)
