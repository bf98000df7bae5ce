"""Every audio format, and files that are damaged."""

import shutil
import subprocess

import av
import numpy as np
import pytest
import soundfile
import soxr
from conftest import detected

from sedcore.audio.find import find_audio
from sedcore.audio.probe import probe, probe_clips
from sedcore.audio.read import read_audio
from sedcore.base.errors import InputError
from sedcore.labels.read import read_labels
from sedcore.metrics.evaluate import evaluate
from sedcore.models.model import Model

FORMATS = [
    *((".wav", "WAV", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT")),
    (".WAV", "RF64", "PCM_16"),
    (".aiff", "AIFF", "PCM_16"),
    (".flac", "FLAC", "PCM_16"),
    (".ogg", "OGG", "VORBIS"),
    (".Mp3", "MP3", "MPEG_LAYER_III"),
    (".m4a", "ipod", "aac"),
]


def sweep(rate, seconds=12):
    time = np.arange(seconds * rate) / rate
    return (0.5 * np.sin(2 * np.pi * (200 + 40 * time) * time)).astype(np.float32)


def write(path, samples, rate, container, codec, **options):
    if container.isupper():
        with soundfile.SoundFile(path, "w", rate, 2, codec, format=container) as file:
            for part in np.array_split(samples, 20):
                file.write(np.stack([1.5 * part, 0.5 * part], axis=1))
        return path
    with av.open(str(path), "w", container, options={"movflags": "faststart", **options}) as file:
        stream = file.add_stream(codec, rate, {"q": "2", "flags": "+qscale"}, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
        frame.rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(("suffix", "container", "codec"), FORMATS)
def test_each_format_gives_the_same_samples_at_the_same_times(tmp_path, suffix, container, codec):
    path, true = write(tmp_path / f"Grüße{suffix}", sweep(48000), 48000, container, codec), sweep(16000)
    assert list(find_audio(tmp_path)) == [path.name]
    assert probe(path) == (pytest.approx(12, abs=0.03), 48000)
    assert np.abs(read_audio(path, sample_rate=16000)[: len(true)] - true).mean() < 0.02
    part = read_audio(path, sample_rate=16000, start=7.5, max_seconds=1)
    assert np.abs(part - true[120_000:136_000]).mean() < 0.02

    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    for attempt in (probe, lambda path: read_audio(path, sample_rate=16000)):
        with pytest.raises(InputError, match=r"Grüße.*(truncated|cannot be read)"):
            attempt(path)


@pytest.mark.skipif(not shutil.which("sox"), reason="needs SoX")
def test_files_whose_header_gives_no_length_are_read_to_their_end(tmp_path):
    samples = np.concatenate([np.random.default_rng(0).uniform(-0.5, 0.5, 16000), np.zeros(160_000)])
    write(tmp_path / "a.mp3", samples, 16000, "mp3", "libmp3lame", write_xing="0")
    piped = ["sox", "-t", "f64", "-r", "16000", "-c", "1", "-", "-b", "16", "-t", "wav", "-"]
    (tmp_path / "b.wav").write_bytes(
        subprocess.run(piped, input=samples.tobytes(), capture_output=True).stdout
    )
    for clip in probe_clips(find_audio(tmp_path)):
        assert clip.seconds == pytest.approx(11, abs=0.2)
        assert len(read_audio(clip.path, sample_rate=1000)) == pytest.approx(11_000, abs=200)


def test_names_stay_distinct_and_hidden_files_and_loops_are_ignored(tmp_path):
    for name in ("a/x.wav", "b/x.wav", "b/._x.wav", ".git/x.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/again").symlink_to(tmp_path)
    assert list(find_audio(tmp_path)) == ["a/x.wav", "b/x.wav"]


def test_the_format_and_rate_barely_change_the_score(tiny_model, corpus, tmp_path):
    model, reference = Model.load(tiny_model), read_labels(corpus / "test/strong.tsv")
    original = detected(model, corpus / "test/audio")
    for rate, (suffix, container, codec) in [(44100, FORMATS[-2]), (48000, FORMATS[7])]:
        (tmp_path / container).mkdir()
        for name in reference:
            samples = soxr.resample(soundfile.read(corpus / "test/audio" / name)[0], 16000, rate)
            write(tmp_path / container / f"{name}{suffix}", samples / 2, rate, container, codec)
        found = {name.removesuffix(suffix): c for name, c in detected(model, tmp_path / container).items()}
        assert evaluate(original, found)["segment"]["micro"]["f"] > 0.95


def test_tiny_silent_and_clipped_files_give_a_result(tiny_model, corpus, tmp_path):
    name = next(name for name, labels in read_labels(corpus / "test/strong.tsv").items() if labels.events)
    samples, rate = soundfile.read(corpus / "test/audio" / name)
    files = {"one.wav": ([0.5], 96000), "silent.wav": (np.zeros(rate), rate), "loud.wav": (samples * 3, rate)}
    for file, (content, own_rate) in files.items():
        soundfile.write(tmp_path / file, np.clip(content, -1, 1), own_rate)
    found = detected(Model.load(tiny_model), tmp_path)
    assert not found["one.wav"].events and not found["silent.wav"].events and found["loud.wav"].events
