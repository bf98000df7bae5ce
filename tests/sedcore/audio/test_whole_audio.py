"""Audio is read whole and at its true times, or its file is named."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
from conftest import invoke
from test_audio import write

import seqsed
from sedcore.audio.probe import probe
from sedcore.audio.read import MonoStream, read_audio
from sedcore.audio.source import audio_source
from sedcore.audio.write import encoded
from sedcore.base.errors import InputError
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels
from sedcore.mixing.plan import read_banks
from sedcore.mixing.settings import MixSettings
from sedcore.models.card import read_card
from sedcore.models.drift import DetectionResult
from sedcore.models.fitness import vetted

RATE = 16_000
rng = np.random.default_rng(0)


@pytest.fixture(scope="module")
def samples(released):
    return soundfile.read(released / "audio/clip1.flac")[0]


@pytest.fixture(scope="module")
def model(released):
    return seqsed.load(released / "model")


def assert_the_four_events(found, tolerance=0.13):
    assert list(found.event_label) == ["engine", "alarm", "spray", "horn"]
    assert list(found.onset) == pytest.approx([2.59, 4.32, 6.69, 8.99], abs=tolerance)


def with_declared_bytes(wav, size):
    return wav[:4] + struct.pack("<I", size + 36) + wav[8:40] + struct.pack("<I", size) + wav[44:]


def without_length(flac):
    """As a program leaves it that writes to a pipe: no count of samples, and no MD5."""
    return flac[:21] + bytes([flac[21] & 0xF0]) + bytes(20) + flac[42:]


def stereo(samples):
    return np.c_[samples, samples]


def opposed_events(samples):
    """Each microphone has its own noise, and the sounds reach them in opposite phase."""
    return np.c_[samples, -samples] + rng.normal(0, 0.01, (len(samples), 2))


WHOLE = {
    "short header.wav": lambda s: with_declared_bytes(encoded(s, RATE), 2 * RATE),
    "zero header.wav": lambda s: with_declared_bytes(encoded(s, RATE), 0),
    "tagged.wav": lambda s: encoded(s, RATE) + b"guan" + struct.pack("<I", 9000) + bytes(9000),
    "chained.ogg": lambda s: (
        encoded(s[: 5 * RATE], RATE, "OGG") + encoded(stereo(s[5 * RATE :]), RATE, "OGG")
    ),
    "piped.flac": lambda s: without_length(encoded(s, RATE, "FLAC")),
    "gsm.wav": lambda s: encoded(s, RATE, subtype="GSM610"),
    "joined.mp3": lambda s: encoded(s[: 6 * RATE], RATE, "MP3") + encoded(stereo(s[6 * RATE :]), RATE, "MP3"),
    "an mp3.wav": lambda s: encoded(s, RATE, "MP3"),
    "opposite phase.wav": lambda s: encoded(np.c_[s, -s], RATE),
    "opposed events.wav": lambda s: encoded(opposed_events(s) / 2, RATE),
    "dead channel.wav": lambda s: encoded(np.c_[np.full_like(s, 0.25), s], RATE),
    "upsampled.wav": lambda s: encoded(soxr.resample(s, RATE, 44_100) / 2, 44_100),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WHOLE)
def test_all_of_the_file_is_heard_with_no_warning(model, samples, tmp_path, name):
    (path := tmp_path / name).write_bytes(WHOLE[name](samples))
    # An MP3 has a little padding at each end, which stays where two are joined.
    slack = 0.3 if name == "joined.mp3" else 0.1
    assert_the_four_events(model.detect(path), max(0.13, slack))
    assert probe(path, thorough=True)[0] == pytest.approx(10, abs=slack)
    whole, part = (read_audio(path, sample_rate=RATE, start=start)[-RATE:] for start in (0, 7))
    assert np.std(part) == pytest.approx(np.std(whole), rel=0.1)


def test_a_dead_channel_leaves_the_others_level_alone_and_one_can_be_chosen(samples, workspace):
    dither = rng.integers(-1, 2, len(samples)) / 2**15
    soundfile.write("two.wav", np.c_[dither, samples], RATE, "FLOAT")
    assert read_audio(Path("two.wav"), sample_rate=RATE) == pytest.approx(samples)
    assert invoke("detect", "model", "two.wav", "--out=-", "--channel=2").stdout.count("two.wav") == 4
    assert (
        "dead microphone" in invoke("detect", "model", "two.wav", "--out=-", "--channel=1", status=3).stderr
    )
    assert (
        "has no channel 3" in invoke("detect", "model", "two.wav", "--out=-", "--channel=3", status=2).stderr
    )


def test_a_quiet_sound_in_opposite_phase_survives_shared_rumble_and_plain_noise_is_averaged():
    time = np.arange(5 * RATE) / RATE
    call, rumble = 0.05 * np.sin(2 * np.pi * 4000 * time) * (abs(time - 2) < 0.3), 0.3 * np.sin(300 * time)
    noise = rng.normal(0, 0.1, (len(time), 2)).astype(np.float32)
    (mixed,), (plain,) = (
        MonoStream(audio_source(block, RATE), RATE).blocks()
        for block in (np.c_[rumble + call, rumble - call], noise)
    )
    assert abs((mixed - rumble) @ call) / (call @ call) > 0.99
    assert plain == pytest.approx(noise.mean(axis=1))


def test_files_that_give_no_whole_result_are_listed_and_end_no_batch(samples, workspace):
    narrow = soxr.resample(samples, RATE, 8000) / 2
    ogg, mp3 = bytearray(encoded(samples, RATE, "OGG")), bytearray(encoded(samples, RATE, "MP3"))
    ogg[len(ogg) // 4 : len(ogg) // 4 + 400] = bytes(400)
    mp3[len(mp3) // 4 : len(mp3) // 4 + 3000] = bytes(3000)
    files = {
        "8 kHz.wav": (encoded(narrow, 8000), "lacks bands that the model needs"),
        "constant.wav": (encoded(np.full(10 * RATE, -1, np.int16), RATE), "dead microphone"),
        "dictation.wma": (b"0&\xb2u", "does not read .wma"),
        "hole.mp3": (mp3, "is "),
        "hole.ogg": (ogg, "is damaged at byte"),
        "loud.wav": (encoded(samples * 1e30, RATE, subtype="FLOAT"), "infinite"),
        "slow.wav": (encoded(samples, 1), "sample rate of 1 Hz"),
        "twice.wav": (2 * encoded(samples, RATE), "several WAV files"),
        "was 8 kHz.wav": (encoded(soxr.resample(narrow, 8000, RATE), RATE), "lacks bands"),
    }
    for name, (content, _) in files.items():
        Path("audio", name).write_bytes(content)
    lines = invoke("detect", "model", "audio", "--out=found.tsv", status=3).stderr.splitlines()[1:]
    assert all(name in line and files[name][1] in line for name, line in zip(files, lines, strict=True))
    found = read_labels(Path("found.tsv"))
    assert not found["constant.wav"].events and found["8 kHz.wav"].events and found["clip4.flac"].events


def test_a_damaged_frame_of_an_m4a_moves_no_later_event(samples, tmp_path):
    content = bytearray(write(tmp_path / "a.m4a", samples, RATE, "ipod", "aac").read_bytes())
    for place in range(len(content) // 10, len(content) // 5, 500):
        content[place : place + 100] = b"\xff" * 100
    (tmp_path / "a.m4a").write_bytes(content)
    assert len(read_audio(tmp_path / "a.m4a", sample_rate=RATE)) == pytest.approx(len(samples), abs=1100)


@pytest.mark.parametrize(
    ("model_rate", "training", "spread", "rate", "is_listed"),
    [
        (192_000, [0] * 8, 2, 48_000, True),
        (48_000, [0] * 8, 2, 44_100, False),
        # Trained on 16 kHz audio, or on audio of both rates.
        (48_000, [30] * 5 + [0, -70, -80], 2, 16_000, False),
        (48_000, [30] * 5 + [0, -70, -80], 2, 4000, True),
        (48_000, [10] * 5 + [0, -20, -25], 40, 16_000, False),
    ],
)
def test_a_model_needs_only_the_bands_that_its_training_audio_had(
    released, model_rate, training, spread, rate, is_listed
):
    card = read_card(released / "model")
    features = card.recipe.features.model_copy(update={"sample_rate": model_rate})
    profile = {"means": [0, *training], "spreads": [2] * 6 + [spread / 2, spread, spread]}
    card = card.model_copy(
        update={
            "recipe": card.recipe.model_copy(update={"features": features}),
            "profile": card.profile.model_copy(update=profile),
        }
    )
    list((stream := MonoStream(audio_source(rng.normal(size=99), rate), rate)).blocks())
    assert (
        bool(vetted(DetectionResult(ClipLabels.timed([]), 1, training), stream.heard, card).warning)
        == is_listed
    )


def test_an_unreadable_file_in_a_bank_is_left_out_and_listed(banks, tmp_path):
    events = shutil.copytree(banks[0], tmp_path / "events")
    (events / "bell/empty.wav").touch()
    read = read_banks(events, banks[1], MixSettings())
    assert len(read.events) == 64 and [line.partition(":")[0] for line in read.skipped] == [
        f"{events}/bell/empty.wav"
    ]


def test_tensors_and_wide_integers_give_the_same_events(model, samples):
    whole_numbers = np.round(samples * 2**15).astype(np.int64)
    tensor = torch.tensor(samples[None], requires_grad=True)
    for audio in (
        tensor,
        tensor.bfloat16(),
        whole_numbers,
        torch.tensor(whole_numbers),
        (whole_numbers << 8).astype(np.int32),
    ):
        assert_the_four_events(model.detect(audio, RATE))
    with pytest.raises(InputError, match="is not audio"):
        model.detect(samples.astype(complex), RATE)
