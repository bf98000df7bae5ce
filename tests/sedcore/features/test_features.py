import librosa
import numpy as np
import pytest
import soundfile
import soxr
import torch
from hypothesis import given
from hypothesis import strategies as st

from sedcore.audio.find import find_audio
from sedcore.audio.read import read_audio
from sedcore.audio.store import ArrayStore
from sedcore.audio.survey import survey
from sedcore.base.clock import Clock
from sedcore.features.extract import build_front_end, store_features
from sedcore.features.settings import FRONT_ENDS, CqtSettings, LogMelSettings
from sedcore.training.recipes.load import load_recipe


def sound(corpus, rate):
    return read_audio(corpus / "test/audio/test_00001.wav", sample_rate=rate)[:-37]


@pytest.mark.parametrize(
    "settings",
    [
        LogMelSettings(),
        LogMelSettings(sample_rate=22050, window_ms=40, hop_ms=20, bands=40, window="hann", top_share=0.9),
    ],
)
def test_log_mel_agrees_with_librosa(corpus, settings):
    samples = sound(corpus, settings.sample_rate)
    power = librosa.feature.melspectrogram(
        y=samples,
        sr=settings.sample_rate,
        n_fft=1024,
        win_length=settings.window_samples,
        hop_length=settings.hop,
        window=settings.window,
        n_mels=settings.bands,
        fmin=50,
        fmax=settings.top_share * settings.sample_rate / 2,
    )
    expected, found = (
        librosa.power_to_db(power, top_db=None).T,
        build_front_end(settings)(torch.tensor(samples)),
    )
    audible = expected > expected.max() - 70
    np.testing.assert_allclose(found.numpy()[audible], expected[audible], atol=0.02)


@pytest.mark.parametrize(
    "settings",
    [
        CqtSettings(sample_rate=22050, hop_ms=23.22, bands=84, min_hz=32.703, bins_per_octave=12),
        CqtSettings(),
        CqtSettings(hop_ms=12.5),
    ],
)
def test_cqt_agrees_with_librosa(corpus, settings):
    samples = sound(corpus, settings.sample_rate)
    expected = librosa.cqt(
        samples,
        sr=settings.sample_rate,
        hop_length=settings.hop,
        fmin=settings.min_hz,
        n_bins=settings.bands,
        bins_per_octave=settings.octave_bins,
    )
    found = 10 ** (build_front_end(settings)(torch.tensor(samples)).numpy().T / 20)
    error = np.linalg.norm(found - np.abs(expected), axis=1) / np.linalg.norm(expected, axis=1)
    assert error.max() < 0.01


@pytest.mark.parametrize("kind", ["log-mel", "cqt"])
@pytest.mark.parametrize("length", [1, 511, 512, 513, 16_001])
def test_any_length_gives_the_frames_that_the_clock_counts(kind, length):
    settings = FRONT_ENDS[kind].settings()
    features = build_front_end(settings)(torch.zeros(length))
    assert features.shape == (settings.clock.frame_count(length / 16_000), 64)
    assert features.isfinite().all()


def test_the_store_is_keyed_on_content_and_settings(tmp_path):
    audio, work, settings = tmp_path / "audio", tmp_path / "work", LogMelSettings()
    audio.mkdir()
    for name, length in [("a", 4000), ("b", 9000)]:
        soundfile.write(audio / f"{name}.wav", np.sin(np.arange(length) / 3) / 2, 16000)
    store_features(survey(find_audio(audio)), settings, work)
    (audio / "a.wav").rename(audio / "renamed.wav")
    soundfile.write(audio / "b.wav", np.zeros(9000), 16000)
    changed, renamed = survey(find_audio(audio))
    assert settings.store(work).missing([changed, renamed]) == [changed]
    assert settings.store(work)[renamed.digest].shape == (8, 64)
    assert LogMelSettings(bands=40).store(work).missing([renamed]) == [renamed]


def test_a_failed_shard_leaves_nothing(tmp_path):
    def arrays():
        yield np.ones(3)
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        ArrayStore(tmp_path, dtype=np.float32).add_shard(["a", "b"], arrays())
    assert not list(tmp_path.iterdir())


@given(st.integers(1, 2048), st.integers(1, 10**6), st.integers(1, 500))
def test_the_clock_turns_frames_to_seconds_and_back(hop, start, length):
    clock = Clock(16_000, hop)
    onset, offset = clock.span(start, start + length, 1e7)
    assert (clock.position(onset), clock.position(offset)) == pytest.approx((start, start + length))
    assert clock.span(0, clock.frame_count(3.21), 3.21) == (0, 3.21)


def test_autos_features_survive_resampling():
    noise = np.random.default_rng(0).standard_normal(16_000).astype(np.float32)
    converted = soxr.resample(soxr.resample(noise, 16_000, 44_100), 44_100, 16_000)
    before, after = (
        build_front_end(load_recipe("auto").features)(torch.tensor(s)) for s in (noise, converted)
    )
    assert (before - after)[2:-2].abs().max() < 0.5
