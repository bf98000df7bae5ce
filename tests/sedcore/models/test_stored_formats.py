"""What the released version wrote still opens whole."""

import shutil

import pytest
from conftest import seqsed

from sedcore.labels.read import read_labels
from seqsed.operations.retraining.sides import Sides
from seqsed.storage.registry import Registry

FRAME_SECONDS = 0.064


@pytest.fixture
def stored(real_data, tmp_path):
    """A copy of the samples of format 1."""
    shutil.copytree(real_data.parent / "formats/1", tmp_path / "1", copy_function=shutil.copyfile)
    for folder in (tmp_path / "1").glob("**/"):
        folder.chmod(0o755)
    return tmp_path / "1"


def assert_same_events(found, expected):
    assert {name: labels.labels for name, labels in found.items()} == {
        name: labels.labels for name, labels in expected.items()
    }
    for name, labels in expected.items():
        for ours, theirs in zip(found[name].events, labels.events, strict=True):
            assert ours[:2] == pytest.approx(theirs[:2], abs=FRAME_SECONDS + 1e-6)


@pytest.mark.parametrize("model", ["model", "registry"])
def test_a_stored_model_gives_its_stored_events(stored, model):
    seqsed("detect", model, "audio", "--out", "found.tsv", cwd=stored)
    assert_same_events(read_labels(stored / "found.tsv"), read_labels(stored / f"{model}-events.tsv"))


def test_a_stored_registry_lists_its_versions_and_keeps_its_sides(stored):
    assert [entry.version for entry in Registry.existing(stored / "registry").read().versions] == [1, 2]
    sides = Sides.read(stored / "registry/sides.json")
    assert sides.trained and sides.held_out


def test_a_stored_inbox_keeps_its_rows_once_the_audio_is_gone(stored):
    before = read_labels(stored / "inbox.tsv")
    (stored / "audio/clip1.flac").rename(stored / "audio/later.flac")
    seqsed("detect", "model", "audio", "--out", "inbox.tsv", "--inbox", cwd=stored)
    assert_same_events(read_labels(stored / "inbox.tsv"), before | {"later.flac": before["clip1.flac"]})
