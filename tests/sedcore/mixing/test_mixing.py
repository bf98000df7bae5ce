import shutil
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from conftest import mix_here
from hypothesis import given
from hypothesis import strategies as st

from sedcore.audio.find import find_audio
from sedcore.audio.probe import probe_clips, remember
from sedcore.audio.sharding import even_shards
from sedcore.base.errors import InputError
from sedcore.base.folders import LABEL_FILES
from sedcore.datasets.bank import read_bank, split_bank
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind, reduce_table
from sedcore.mixing.plan import read_banks
from sedcore.mixing.render import write_clips
from sedcore.mixing.settings import MixSettings
from sedcore.mixing.sources import prepare_event, prepare_scene, source_store


def audio_bytes(out):
    return {path.name: path.read_bytes() for path in out.glob("*/audio/*.wav")}


@pytest.mark.parametrize("snr_db", [0, -6])
def test_clips_hold_what_their_labels_say(banks, tmp_path, snr_db):
    settings = MixSettings(clips=20, snr_db=snr_db)
    plan = mix_here(*banks, tmp_path / "mix", settings)
    scenes = source_store(tmp_path / "mix-work", "scenes", settings)
    for clip in plan.clips:
        mixture, rate = soundfile.read(tmp_path / "mix" / clip.split / "audio" / clip.name)
        events = read_labels(tmp_path / "mix" / clip.split / "strong.tsv")[clip.name].events
        spans = [slice(round(event.onset * rate), round(event.offset * rate)) for event in events]
        assert len(mixture) == 10 * rate and np.abs(mixture).max() < 0.95 and 2 <= len(events) <= 4
        assert all(first.offset < second.onset for first, second in pairwise(events))
        quiet = np.ones(len(mixture), bool)
        for span in spans:
            quiet[span] = False
        scene = scenes[clip.scene.digest][clip.scene.start :][: len(mixture)].astype(float)
        scene *= mixture[quiet] @ scene[quiet] / (scene[quiet] @ scene[quiet])
        foreground = mixture - scene
        assert np.abs(foreground[quiet]).max() < 1e-4
        for span in spans:
            assert span.stop - span.start <= 2 * rate
            assert 20 * np.log10(foreground[span].std() / scene.std()) == pytest.approx(snr_db, abs=0.05)
            assert np.abs(foreground[[span.start, span.stop - 1]]).max() < 1e-3


def test_the_four_label_files_agree(corpus):
    timed = read_labels(corpus / "train/strong.tsv")
    assert len(timed) == 120 and any(not labels.events for labels in timed.values())
    for kind, name in LABEL_FILES.items():
        assert read_labels(corpus / "train" / name) == reduce_table(timed, LabelKind(kind))


def test_shards_do_not_matter_and_a_new_plan_leaves_nothing_stale(banks, tmp_path):
    mix_here(*banks, tmp_path / "a", MixSettings(clips=10))
    mix_here(*banks, tmp_path / "b", MixSettings(clips=15, snr_db=3))
    assert audio_bytes(tmp_path / "a")["train_00000.wav"] != audio_bytes(tmp_path / "b")["train_00000.wav"]
    mix_here(*banks, tmp_path / "b", MixSettings(clips=10), shard=3)
    assert audio_bytes(tmp_path / "a") == audio_bytes(tmp_path / "b")


def test_the_mixer_knows_its_clips_as_if_it_had_read_them_back(banks, tmp_path):
    plan = mix_here(*banks, tmp_path / "a", MixSettings(clips=5))
    written = write_clips(plan.clips, plan.settings, tmp_path / "a-work", tmp_path / "b")
    read = probe_clips(find_audio(tmp_path / "a"))
    remember(written)
    assert [known[1:] for _, known in sorted(written.items())] == [
        (c.seconds, c.sample_rate, c.digest) for c in read
    ]
    shutil.copy(read[0].path, tmp_path / "b" / read[1].name)
    assert probe_clips(find_audio(tmp_path / "b"))[1].digest == read[0].digest


@given(st.lists(st.floats(0, 0.6), max_size=60), st.integers(1, 5))
def test_shards_keep_every_item_in_order_and_stay_near_full(fills, workers):
    shards = even_shards(range(len(fills)), workers, fills)
    assert [item for shard in shards for item in shard] == list(range(len(fills)))
    assert all(sum(fills[item] for item in shard) <= 1.001 + max(fills) for shard in shards)


def test_only_different_classes_overlap(banks, tmp_path):
    table = mix_here(*banks, tmp_path / "mix", MixSettings(clips=60, overlap=True)).labels("train")
    pairs = [
        (first.label, second.label)
        for labels in table.values()
        for index, first in enumerate(labels.events)
        for second in labels.events[index + 1 :]
        if second.onset < first.offset
    ]
    assert len(pairs) > 10 and all(first != second for first, second in pairs)


def test_the_real_bank_splits_by_fold_and_source(real_data):
    for name in ("events", "scenes"):
        sides = split_bank(read_bank(real_data / f"soundbank/{name}.csv"), test_fold=None, by_class=True)
        assert {sound.fold for sound in sides["test"]} >= {"5"}
        assert {sound.fold for sound in sides["train"]} == set("1234")
        assert not {sound.source for sound in sides["train"]} & {sound.source for sound in sides["test"]}


def test_a_source_or_a_copy_stays_on_one_side(banks, tmp_path):
    files = sorted((banks[0] / "bell").iterdir())
    shutil.copy(files[0], tmp_path / "copy.wav")
    rows = [f"{files[0]},bell,,1", "copy.wav,bell,,2", f"{files[1]},bell,x,1", f"{files[2]},bell,x,2"]
    (tmp_path / "bank.csv").write_text("\n".join(["Path,Label,Source,Fold", *rows, f"{files[3]},bell,y,1"]))
    sides = split_bank(read_bank(tmp_path / "bank.csv"), test_fold=None, by_class=True)
    assert [sound.clip.path for sound in sides["train"]] == [files[3]]


def test_every_class_of_a_small_folder_bank_is_on_both_sides(banks):
    sides = split_bank(read_bank(banks[0]), test_fold=None, by_class=True)
    assert [len({sound.label for sound in side}) for side in sides.values()] == [8, 8]


def test_silent_sources_are_listed_and_never_used(banks, tmp_path):
    events = shutil.copytree(banks[0], tmp_path / "events")
    soundfile.write(events / "bell/hush.wav", np.full(8000, 0.01), 16000)
    plan = mix_here(events, banks[1], tmp_path / "mix", MixSettings(clips=80))
    assert plan.silent == [str(events / "bell/hush.wav")]
    assert not any("hush" in event.file for clip in plan.clips for event in clip.events)


@given(st.integers(0, 20_000), st.integers(40, 50_000), st.integers(0, 20_000))
def test_an_event_is_trimmed_cut_and_at_unit_rms(before, length, after):
    sound = np.pad(np.sin(np.arange(length) * 0.7), (before, after)).astype(np.float32)
    event = prepare_event(sound, MixSettings())
    assert abs(len(event) - min(length, 32_000)) <= 320
    assert np.sqrt(np.mean(event**2)) == pytest.approx(1, abs=1e-3)


def test_a_short_scene_loops_without_a_click():
    hum = np.sin(np.arange(20_011) * 0.01).astype(np.float32)
    scene = prepare_scene(hum, MixSettings())
    assert len(scene) >= 160_000 and np.abs(np.diff(scene)).max() < 0.02


def test_impossible_requests_are_refused(banks, tmp_path):
    with pytest.raises(InputError, match="do not fit"):
        MixSettings.parse({"max_events": 6}, "mixing")
    with pytest.raises(InputError, match="scene bank has too few"):
        shutil.copy(next(banks[1].iterdir()), tmp_path)
        read_banks(banks[0], tmp_path, MixSettings())


@pytest.mark.parametrize(
    "folds", [("train", "test"), ("training", "validation", "Test"), ("2", "10"), ("train", "val")]
)
def test_the_fold_for_testing_is_the_one_named_so(banks, tmp_path, folds):
    files = sorted((banks[0] / "bell").iterdir())
    rows = (f"{file},bell,{fold}" for file, fold in zip(files, folds, strict=False))
    (tmp_path / "bank.csv").write_text("\n".join(["path,label,fold", *rows]))
    sides = split_bank(read_bank(tmp_path / "bank.csv"), test_fold=None, by_class=True)
    assert [sound.fold for sound in sides["test"]] == [folds[-1]]
