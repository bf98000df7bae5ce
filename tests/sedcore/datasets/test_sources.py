"""Clips that were cut from one recording stay together, and a new class is heard."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import invoke

from sedcore.audio.probe import Clip
from sedcore.datasets.corpus import Corpus, partly_labelled, read_corpus
from sedcore.datasets.sources import with_sources
from sedcore.datasets.splits import LastingSplit
from sedcore.labels.table import ClipLabels, Event, classes_of
from seqsed.operations import retrain


def corpus_of(labels, sources=()):
    clips = with_sources([Clip(name, Path(), 1, 16000, f"of {name}") for name in labels], dict(sources))
    return Corpus(clips, {name: ClipLabels.timed([Event(0, 1, label)]) for name, label in labels.items()})


def test_a_source_is_given_published_or_else_the_content(workspace):
    names = ["1-137-A-32.flac", "1-137-B-32.flac", "tram-lyon-1103-4-a.flac", "own.flac"]
    for number, name in enumerate(names, start=1):
        Path(f"audio/clip{number}.flac").rename(Path("audio", name))
    shutil.copy("audio/own.flac", "audio/copy.flac")
    Path("l.csv").write_text(
        "filename,event_labels\n" + "".join(f"{n},owl\n" for n in [*names, "copy.flac"]), encoding="utf-8"
    )
    Path("s.csv").write_text("File;Source\nOWN;pond\n", encoding="utf-8")
    unaided, aided = (
        read_corpus(Path("audio"), [Path("l.csv")], sources=s).clips for s in (None, Path("s.csv"))
    )
    assert [clip.source for clip in aided] == ["137", "137", "pond", "pond", "lyon-1103"]
    assert unaided[2].source == unaided[3].source == unaided[3].digest
    Path("s.csv").write_text("File;Source\ngone.wav;pond\n", encoding="utf-8")
    said = invoke("train", "audio", "--labels=l.csv", "--sources=s.csv", "--out=new", status=2).stderr
    assert "s.csv:2: 'gone.wav' has a source but no audio" in said


@pytest.mark.parametrize("count", [3, 40])
def test_a_recording_trains_or_judges_as_its_clips_arrive(count):
    sides, sources, seen = (
        LastingSplit(),
        {f"{i}.wav": f"tape {i % count}" for i in range(400)},
        [set(), set()],
    )
    for size in (120, 400):
        corpus = corpus_of(dict.fromkeys(list(sources)[:size], "owl"), sources)
        for side, clips in zip(seen, sides.assign(corpus.clips, corpus.labels), strict=True):
            side.update(sources[clip.name] for clip in clips)
    assert len(seen[0]) > len(seen[1]) > 0 and not seen[0] & seen[1]


def test_the_tagged_third_has_every_class_of_a_corpus_in_folders():
    labels = {
        f"{label}/{i}.wav": label
        for label, size in [("bat", 45), ("fox", 44), ("owl", 1)]
        for i in range(size)
    }
    part = partly_labelled(corpus_of(labels), 1 / 3)
    assert classes_of(part.labels) == ["bat", "fox", "owl"] and len(part.clips) in (30, 31)
    assert 8 < sum(clip.name.startswith("fox") for clip in part.clips) < 22 and len(part.unlabelled) >= 59


def test_features_are_chosen_again_for_a_rare_class_that_the_champion_cannot_hear(workspace):
    rng, time, rows = np.random.default_rng(0), np.arange(48_000) / 48_000, ["filename,event_sequence"]
    for index in range(40):
        label, hertz = ("cricket", 12_000) if index >= 38 else ("horn", 400)
        samples = rng.normal(0, 0.01, len(time)) + 0.3 * np.sin(2 * np.pi * hertz * time) * (
            abs(time - 0.5) < 0.15
        )
        soundfile.write(f"audio/{index}.wav", samples, 48_000)
        rows.append(f"{index}.wav,{label}")
    rates = []
    for count in (38, 40):
        Path("l.csv").write_text("\n".join(rows[: count + 1]), encoding="utf-8")
        plan = retrain.plan(retrain.Request(registry="registry", audio="audio", labels="l.csv"))
        rates.append(plan.job.recipe.features.sample_rate)
    assert rates == [16_000, 32_000]
