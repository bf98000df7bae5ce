"""The registry, the held-out clips and the gate."""

import json
import random
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sedcore.audio.store import ArrayStore
from sedcore.audio.survey import Clip
from sedcore.base.errors import InputError
from sedcore.datasets.corpus import Corpus
from sedcore.labels.table import ClipLabels, Event, LabelKind, reduce_table
from sedcore.models.drift import DetectionResult, Profile, drift
from seqsed.operations.retraining.gate import Champion, judge
from seqsed.operations.retraining.sides import Sides
from seqsed.storage.registry import Registry, Version, model_folder


def timed(*labels, confidence=0.9):
    return ClipLabels.timed(Event(2.0 * i, 2.0 * i + 1, label, confidence) for i, label in enumerate(labels))


def truth(seed=0, count=40):
    rng = random.Random(seed)
    return {f"{i}.wav": timed(*rng.choices("abcdef", k=3)) for i in range(count)}


def with_misses(table, every):
    return {name: timed() if i % every == 0 else labels for i, (name, labels) in enumerate(table.items())}


def champion(found, judged_on):
    return Champion(1, list("abcdef"), found, judged_on)


@pytest.mark.parametrize(
    ("kind", "measure"),
    [("timed", "event F"), ("boundaries", "token error"), ("sequence", "token error"), ("tags", "tagging F")],
)
def test_only_a_better_challenger_is_promoted(kind, measure):
    reference = reduce_table(truth(), LabelKind(kind))
    good, fair = with_misses(truth(), 10), with_misses(truth(), 3)
    verdicts = [
        judge(reference, a, champion(b, reference)) for a, b in [(good, fair), (fair, good), (good, good)]
    ]
    assert [verdict.promoted for verdict in verdicts] == [True, False, False]
    assert measure in verdicts[0].measure and verdicts[0].score == verdicts[1].champion_score


def test_the_order_gate_ignores_times():
    late = {
        n: ClipLabels.timed(e._replace(onset=e.onset + 50, offset=99) for e in c.events)
        for n, c in truth().items()
    }
    assert judge(reduce_table(truth(), LabelKind.SEQUENCE), late, None).score == 1


@pytest.mark.parametrize(
    ("found", "reason"),
    [
        (with_misses(truth(), 1), "no events"),
        ({name: timed(*labels.labels, confidence=np.nan) for name, labels in truth().items()}, "not finite"),
        (truth(seed=1), "chance"),
        (dict.fromkeys(truth(), timed("a", "b")), "chance"),
    ],
)
def test_an_empty_nan_or_chance_result_never_wins(found, reason):
    reference = reduce_table(truth(), LabelKind.SEQUENCE)
    worse = dict.fromkeys(reference, timed(*"zzzzzzzz"))
    for rival in (None, champion(worse, reference)):
        verdict = judge(reference, found, rival)
        assert not verdict.promoted and reason in verdict.reason


def test_a_model_that_learned_swapped_class_names_does_not_win_on_them():
    swap = str.maketrans("abcdef", "bcdefa")
    swapped = {name: timed(*"".join(labels.labels).translate(swap)) for name, labels in truth().items()}
    verdict = judge(swapped, swapped, champion(truth(), truth()))
    assert not verdict.promoted and "have changed" in verdict.reason


def test_a_class_added_to_old_clips_is_welcome():
    richer = {name: timed(*labels.labels, "new") for name, labels in truth().items()}
    assert judge(richer, richer, champion(truth(), truth())).promoted


def corpus_of(files):
    clips = [Clip(f"{name}.wav", Path(), 1, 16000, f"content {content}") for name, content in files.items()]
    return Corpus(clips, {clip.name: timed("a") for clip in clips})


@given(
    st.lists(st.dictionaries(st.integers(0, 150), st.integers(0, 150), max_size=12), min_size=1, max_size=5)
)
def test_no_held_out_clip_was_ever_trained_on_however_files_are_added_renamed_or_replaced(changes):
    files, sides, trained = {i: i for i in range(100)}, Sides(), set()
    for change in [{}, *changes]:
        files |= change
        sides = Sides.model_validate_json(sides.model_dump_json())
        training, held_out = sides.deal(corpus_of(files))
        trained |= {mark for clip in training for mark in (clip.name, clip.digest)}
        assert len(training) + len(held_out) == len(files) and len(held_out) >= 5
        assert not any({clip.name, clip.digest} & trained for clip in held_out)


def test_clips_keep_their_side_as_data_grows_and_a_rare_class_is_trained_on():
    sides, grown = Sides(), corpus_of({i: i for i in range(400)})
    _, before = sides.deal(corpus_of({i: i for i in range(20)}))
    _, after = sides.deal(grown)
    assert set(before) < set(after) and 40 < len(after) < 85
    grown.labels[after[-1].name] = timed("rare")
    assert sides.deal(grown)[1] == after[:-1]
    with pytest.raises(InputError, match="too few"):
        Sides().deal(corpus_of({i: i for i in range(8)}))


def add(registry, promoted, judged_against=...):
    index = registry.read()
    registry.challenger.mkdir(exist_ok=True)
    (registry.challenger / "weights.safetensors").touch()
    fields = {
        "reason": "",
        "measure": "",
        "held_out_clips": 5,
        "score": 1,
        "fingerprint": "",
        "recipe": "auto",
    }
    fields |= {"changes": [], "settings_key": "", "training_clips": 9, "classes": []}
    entry = Version(promoted=promoted, version=len(index.versions) + 1, **fields)
    return registry.add_challenger(
        entry, judged_against=index.champion if judged_against is ... else judged_against
    )


@pytest.fixture
def registry(tmp_path):
    made = Registry(tmp_path / "registry")
    made.create()
    return made


def test_rollback_walks_back_through_champions_and_skips_rejected_versions(registry):
    with pytest.raises(InputError, match="no champion yet"):
        model_folder(registry.folder)
    for promoted in (True, False, True, True):
        add(registry, promoted)
    assert [registry.roll_back(), registry.roll_back()] == [3, 1]
    with pytest.raises(InputError, match="no earlier champion"):
        registry.roll_back()
    with pytest.raises(InputError, match="no version 9"):
        registry.promote(9)
    registry.promote(2)
    assert model_folder(registry.folder) == registry.model(2)
    assert [reign.version for reign in registry.read().history] == [1, 3, 4, 3, 1, 2]


def test_a_verdict_against_a_deposed_champion_is_not_recorded(registry):
    add(registry, True)
    assert not add(registry, True, judged_against=None)
    assert len(registry.read().versions) == 1


def test_promotions_from_many_processes_all_land(registry):
    for _ in range(12):
        add(registry, False)
    with ProcessPoolExecutor(4) as pool:
        list(pool.map(registry.promote, range(1, 13)))
    assert sorted(registry.read().champions) == list(range(1, 13))


def test_a_foreign_folder_or_a_later_format_is_refused(registry, tmp_path):
    with pytest.raises(InputError, match="did not write"):
        Registry(tmp_path).create()
    (registry.folder / "registry.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="later seqsed"):
        registry.read()


def test_a_store_sheds_the_rows_of_clips_that_are_gone(tmp_path):
    store = ArrayStore(tmp_path, dtype=np.float32)
    for keys in ("abc", "def", "gh"):
        store.add_shard(list(keys), (np.full(100, ord(key)) for key in keys))
    store.keep_only(set("ade"))
    assert sum(path.stat().st_size for path in tmp_path.glob("*.rows")) == 4 * 400
    assert [store[key][0] for key in "ade"] == [97, 100, 101]


def heard(seed, count, tilt=0.0, events=3):
    rng = np.random.default_rng(seed)
    return Profile.of(
        [
            DetectionResult(
                timed(*rng.choice(list("abc"), rng.poisson(events))), 10, rng.normal(tilt * np.arange(8), 4)
            )
            for _ in range(count)
        ]
    )


def test_drift_is_found_in_a_changed_spectrum_or_rate_and_not_by_chance():
    def drifted(incoming):
        return {reading.measure for reading in drift(heard(0, 400), incoming) if reading.drifted}

    assert not any(drifted(heard(seed, count)) for seed in range(1, 30) for count in (1, 20, 300))
    assert "band group 8 of 8, dB" in drifted(heard(1, 20, tilt=-3))
    assert "events an hour" in drifted(heard(1, 20, events=0.2))
