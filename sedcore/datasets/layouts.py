"""Sound banks in the layouts that their makers publish."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sedcore.base.errors import InputError
from sedcore.base.files import read_text

# Where the makers give a training and a test part, these folds keep the test part last.
TRAIN_FOLD, TEST_FOLD = "1", "2"
AUDIOSET_CLIP = re.compile(r"Y(.{11})_[\d.]+_[\d.]+\.\w+")
# fold-recording-take-class
ESC50_CLIP = re.compile(r"[1-5]-(\d+)-[A-Z]-\d\d?\.\w+")
# scene-city-location-segment-device
TUT_CLIP = re.compile(r"[a-z_]+-([a-z]+-\d+)-\d+(?:-\d)?-(?:[abc]|s\d+)\.\w+")


class Entry(NamedTuple):
    """One row of a bank. `name` is the audio's path under the bank's folder."""

    origin: str
    name: str
    label: str
    source: str
    fold: str


def published_bank(folder: Path, *, unverified: bool = False) -> tuple[Path, list[Entry]] | None:
    """The root and rows of the data set in `folder`, or in the one folder that its archive made there."""
    children = [child for child in folder.iterdir() if child.is_dir() and not child.name.startswith(".")]
    for root in [folder, *children[: len(children) == 1]]:
        if (root / "meta/esc50.csv").is_file():
            return root, list(_esc50(root))
        if (root / "FSDKaggle2018.meta").is_dir():
            return root, list(_fsdkaggle2018(root, unverified))
        if (root / "evaluation_setup/fold1_train.txt").is_file():
            return root, list(_tut_scenes(root))
    return None


def _records(path: Path, *columns: str) -> Iterator[tuple[str, dict[str, str]]]:
    reader = csv.DictReader(read_text(path).splitlines(), restval="")
    if missing := [column for column in columns if column not in (reader.fieldnames or ())]:
        raise InputError(f"{path}:1: lacks the column {missing[0]}")
    return ((f"{path}:{reader.line_num}", record) for record in reader)


def _esc50(root: Path) -> Iterator[Entry]:
    for origin, row in _records(root / "meta/esc50.csv", "filename", "category", "src_file", "fold"):
        yield Entry(origin, f"audio/{row['filename']}", row["category"], row["src_file"], row["fold"])


def _fsdkaggle2018(root: Path, unverified: bool) -> Iterator[Entry]:
    for table, audio, fold in [
        ("train_post_competition.csv", "audio_train", TRAIN_FOLD),
        ("test_post_competition_scoring_clips.csv", "audio_test", TEST_FOLD),
    ]:
        for origin, row in _records(root / "FSDKaggle2018.meta" / table, "fname", "label", "freesound_id"):
            # Every test clip is verified, so that table has no such column.
            if unverified or row.get("manually_verified", "1") == "1":
                name = f"FSDKaggle2018.{audio}/{row['fname']}"
                yield Entry(origin, name, row["label"], row["freesound_id"], fold)


def _tut_scenes(root: Path) -> Iterator[Entry]:
    for table, fold in [("fold1_train.txt", TRAIN_FOLD), ("fold1_evaluate.txt", TEST_FOLD)]:
        path = root / "evaluation_setup" / table
        for number, line in enumerate(read_text(path).splitlines(), start=1):
            if name := line.partition("\t")[0]:
                # scene-city-location-segment-device: the segments of one location are one recording.
                scene, *place = PurePosixPath(name).stem.split("-")[:-2]
                yield Entry(f"{path}:{number}", name, scene, "-".join(place), fold)


def published_source(name: str) -> str | None:
    """The YouTube video, Freesound recording or place that a published clip's name says it is from."""
    found = (pattern.fullmatch(name.rpartition("/")[2]) for pattern in (AUDIOSET_CLIP, ESC50_CLIP, TUT_CLIP))
    return next((match[1] for match in found if match), None)
