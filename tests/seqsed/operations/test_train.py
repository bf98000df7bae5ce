"""What `train` keeps in its work folder."""

from conftest import TINY

from sedcore.audio import probe
from seqsed.operations import train
from seqsed.operations.base import perform

BRIEF = [*TINY, "training.epochs=1", "training.epoch_steps=2", "must_learn=false"]


def test_unchanged_audio_is_not_read_again_and_a_persons_files_stay(corpus, tmp_path, monkeypatch):
    (own := tmp_path / "files.json").write_text('["a.wav"]')
    data = {"audio": corpus / "test/audio", "labels": corpus / "test/strong.tsv"}
    options = data | {"out": tmp_path / "model", "work": tmp_path, "changes": BRIEF}
    perform(train, options)
    assert own.read_text() == '["a.wav"]'
    monkeypatch.setattr(probe, "_probed", {})
    monkeypatch.delattr(probe, "file_digest")
    assert len(train.plan(train.Request.of(**options)).corpus.clips) == 30
