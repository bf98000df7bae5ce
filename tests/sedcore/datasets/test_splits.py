"""The split that validation, cross-validation and the retraining gate share."""

from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sedcore.audio.probe import Clip
from sedcore.base.errors import InputError
from sedcore.datasets.splits import LastingSplit, assign_folds, grouped, hold_out, validation_split
from sedcore.labels.table import ClipLabels, LabelKind

PAIRS = [Clip(str(i), Path(), 1, 16000, f"content {i}", source=f"tape {i // 2}") for i in range(60)]


def tagged(clips, label="owl"):
    return {clip.name: ClipLabels(LabelKind.TAGS, tokens=(label,)) for clip in clips}


def corpus_of(files):
    clips = [Clip(f"{name}.wav", Path(), 1, 16000, f"content {content}") for name, content in files.items()]
    return clips, tagged(clips)


def test_the_same_clips_are_held_out_as_in_every_earlier_run():
    assert sorted(int(clip.name) for clip in validation_split(PAIRS, tagged(PAIRS), 0.1)) == [24, 25, 26, 27]
    _, held_out = LastingSplit().assign(PAIRS, tagged(PAIRS))
    assert [int(clip.name) for clip in held_out] == [26, 27, 50, 51, 54, 55, 56, 57]


def test_the_last_recording_of_a_class_always_trains():
    labels = tagged(PAIRS) | tagged(PAIRS[:1], "rare") | tagged(PAIRS[10:14], "scarce")
    held_out = hold_out(grouped(PAIRS), labels, purpose="any", share=1)
    left = Counter(labels[clip.name].tokens[0] for clip in set(PAIRS) - set(held_out))
    assert left == {"rare": 1, "owl": 1, "scarce": 2}


def test_folds_are_even_and_ignore_the_order_of_clips():
    sources = [clip.source for clip in PAIRS]
    assert assign_folds(sources, 4) == assign_folds(reversed(sources), 4)
    assert sorted(Counter(assign_folds(sources, 4).values()).values()) == [7, 7, 8, 8]


@given(
    st.lists(st.dictionaries(st.integers(0, 150), st.integers(0, 150), max_size=12), min_size=1, max_size=5)
)
def test_no_held_out_clip_was_ever_trained_on_however_files_are_added_renamed_or_replaced(changes):
    files, sides, trained = {i: i for i in range(100)}, LastingSplit(), set()
    for change in [{}, *changes]:
        files |= change
        sides = LastingSplit.model_validate_json(sides.model_dump_json())
        training, held_out = sides.assign(*corpus_of(files))
        trained |= {mark for clip in training for mark in (clip.name, clip.digest)}
        assert len(training) + len(held_out) == len(files) and len(held_out) >= 5
        assert not any({clip.name, clip.digest} & trained for clip in held_out)


def test_clips_keep_their_side_as_data_grows_and_a_rare_class_is_trained_on():
    sides, grown = LastingSplit(), corpus_of({i: i for i in range(400)})
    _, before = sides.assign(*corpus_of({i: i for i in range(20)}))
    _, after = sides.assign(*grown)
    assert set(before) < set(after) and 40 < len(after) < 85
    grown[1][after[-1].name] = ClipLabels(LabelKind.TAGS, tokens=("rare",))
    assert sides.assign(*grown)[1] == after[:-1]
    with pytest.raises(InputError, match="too few"):
        LastingSplit().assign(*corpus_of({i: i for i in range(8)}))


def test_a_recording_that_was_trained_on_does_not_use_up_a_place_among_the_held_out():
    clips = PAIRS[24:56]
    split = LastingSplit(trained={"tape 13", "tape 25", "tape 27"})
    _, held_out = split.assign(clips, tagged(clips))
    assert len(held_out) >= 5 and {clip.source for clip in held_out}.isdisjoint(split.trained)
