from contextlib import contextmanager

import numpy as np
import pytest
import soundfile

import seqsed
from sedcore.audio import source
from sedcore.audio.read import read_audio
from sedcore.base.errors import InputError


def test_a_file_and_its_array_give_the_same_stretch(released):
    path = released / "audio/clip1.flac"
    samples, rate = soundfile.read(path, dtype="float32")
    for audio in (source.audio_source(path), source.audio_source(samples, rate)):
        stretch = read_audio(audio, sample_rate=rate, start=2, max_seconds=1)
        np.testing.assert_array_equal(stretch, samples[2 * rate : 3 * rate])
        with pytest.raises(InputError, match="ends before 99 s"):
            read_audio(audio, sample_rate=rate, start=99)


def test_a_new_kind_of_source_needs_only_its_entry_in_the_table(released, monkeypatch):
    class Pieces:
        def __init__(self, pieces, sample_rate):
            self.pieces, self.rate = pieces, sample_rate

        @contextmanager
        def samples(self, start):
            yield self.rate, (piece[:, None] for piece in self.pieces)

    model, (samples, rate) = seqsed.load(released / "model"), soundfile.read(released / "audio/clip1.flac")
    pieces = iter(np.array_split(samples.astype(np.float32), 7))
    with pytest.raises(InputError, match="is not audio"):
        model.frame_scores(pieces, rate)
    monkeypatch.setitem(source.SOURCES, Pieces, lambda audio: hasattr(audio, "__next__"))
    assert len(found := model.detect(pieces, rate)) == 4 and found.equals(model.detect(samples, rate))
