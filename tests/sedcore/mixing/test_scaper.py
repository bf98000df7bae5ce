import importlib.util
import shutil
import sys
import warnings

import numpy as np
import pytest
import soundfile
from conftest import mix_here, seqsed

from sedcore.base.errors import InputError
from sedcore.labels.read import read_labels
from sedcore.mixing.scaper_engine import import_scaper
from sedcore.mixing.settings import MixSettings

needs_scaper = pytest.mark.skipif(
    not (importlib.util.find_spec("scaper") and shutil.which("sox")), reason="needs the scaper extra and SoX"
)


def regenerated(jams):
    with warnings.catch_warnings(action="ignore"):
        return import_scaper().generate_from_jams(str(jams))


@needs_scaper
def test_without_effects_both_engines_render_the_same_sound(banks, tmp_path):
    for engine in ("numpy", "scaper"):
        plan = mix_here(
            *banks, tmp_path / engine, MixSettings(clips=8, min_events=0, snr_db=-3, engine=engine)
        )
    for clip in plan.clips:
        ours, theirs = (
            soundfile.read(tmp_path / e / clip.split / "audio" / clip.name)[0] for e in ("numpy", "scaper")
        )
        np.testing.assert_allclose(theirs, ours, atol=1e-3)


@needs_scaper
def test_effects_keep_the_labels_right_and_scaper_can_regenerate(banks, tmp_path):
    effects = [
        "--set=pitch_shift=3",
        "--set=time_stretch=1.2",
        "--set=reverb=0.8",
        "--clips=8",
        "--engine=scaper",
    ]
    seqsed("mix", "--events", banks[0], "--scenes", banks[1], "--out", tmp_path, *effects)
    for name, labels in read_labels(tmp_path / "train/strong.tsv").items():
        samples, annotation, listed, (scene, *events) = regenerated(
            tmp_path / "train/jams" / f"{name[:-4]}.jams"
        )
        written, rate = soundfile.read(tmp_path / "train/audio" / name)
        np.testing.assert_allclose(written, samples[:, 0], atol=1e-4)
        assert np.abs(written).max() < 0.95 and annotation.annotations[0].sandbox.scaper["reverb"] > 0
        assert all(
            note.value["pitch_shift"] and note.value["time_stretch"]
            for note in list(annotation.annotations[0].data)[1:]
        )
        for event, track, row in zip(labels.events, events, listed, strict=True):
            sounding = np.flatnonzero(np.abs(track[:, 0]) > 0.02 * np.abs(track).max())
            assert sounding[[0, -1]] / rate == pytest.approx(event[:2], abs=0.04)
            assert row[:2] == pytest.approx(event[:2], abs=1e-3) and row[2] == event.label
            level = track[round(event.onset * rate) : round(event.offset * rate)].std() / scene.std()
            assert level == pytest.approx(1, abs=0.02)


def test_missing_parts_say_what_to_install(monkeypatch):
    with pytest.raises(InputError, match="need --engine scaper"):
        MixSettings.parse({"reverb": 0.5}, "mixing")
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(InputError, match="apt install sox libsox-dev"):
        import_scaper()
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setitem(sys.modules, "scaper", None)
    with pytest.raises(InputError, match=r"pip install '\.\[scaper\]'"):
        import_scaper()
