"""The write guard: no command replaces what a person made."""

import os
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import invoke, mix_here

import seqsed
from sedcore.base.errors import InputError
from sedcore.base.files import OWNER_MARK, RECORD_FILE
from sedcore.base.folders import MODEL, RUN
from sedcore.base.outputs import Guard
from sedcore.labels.read import read_labels
from sedcore.mixing.settings import MixSettings
from sedcore.models.model import Model
from seqsed.operations import detect
from seqsed.operations.base import perform
from seqsed.operations.steps.batch import Batch

HAND_MADE = "filename\tevent_sequence\nclip1.flac\tengine,alarm,spray,horn\n"
CORRECTION = "0.5\t1.5\tcorrected\n"
DETECT = ("detect", "model", "audio/clip1.flac")


def test_a_corrected_track_stays_and_the_others_are_written(workspace):
    command = ("detect", "model", "audio", "--out=tracks", "--format=audacity")
    invoke(*command)
    invoke(*command)
    Path("tracks/clip1.txt").write_text(CORRECTION, encoding="utf-8")
    Path("tracks/clip2.txt").write_text("", encoding="utf-8")
    said = invoke(*command, "--min-confidence=1", status=3).stderr
    assert "clip1.txt: has changed since seqsed wrote it" in said and "clip2.txt" in said
    assert Path("tracks/clip1.txt").read_text(encoding="utf-8") == CORRECTION and not Path(
        "tracks/clip3.txt"
    ).read_text(encoding="utf-8")
    invoke(*command, "--overwrite")
    assert "engine" in Path("tracks/clip1.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "file"),
    [
        ("--out order.tsv", "order.tsv"),
        ("--out new.tsv --report order.tsv", "order.tsv"),
        ("--out new.tsv --scores scores", "scores/clip1.tsv"),
        ("--out link.tsv", "order.tsv"),
    ],
)
def test_a_hand_made_file_is_refused_before_the_work(workspace, monkeypatch, options, file):
    Path("scores").mkdir()
    Path("link.tsv").symlink_to("order.tsv")
    Path(file).write_text(HAND_MADE, encoding="utf-8")
    with monkeypatch.context() as patched:
        patched.delattr(Model, "frame_outputs")
        assert "--overwrite" in invoke(*DETECT, *options.split(), status=2).stderr
    assert Path(file).read_text(encoding="utf-8") == HAND_MADE
    invoke(*DETECT, *options.split(), "--overwrite")
    invoke(*DETECT, *options.split(), "--min-confidence=0.9")
    assert Path(file).read_text(encoding="utf-8") != HAND_MADE and Path("link.tsv").is_symlink()


def test_the_api_has_the_same_guard(workspace):
    Path("order.tsv").write_text(HAND_MADE, encoding="utf-8")
    events = seqsed.read_labels("model-events.tsv")
    with pytest.raises(InputError, match="no record of writing it"):
        seqsed.write_labels(events, "order.tsv")
    with pytest.raises(InputError, match="one of the inputs"):
        seqsed.write_labels("order.tsv", "order.tsv", kind="tags", overwrite=True)
    with pytest.raises(InputError, match="one of the inputs"):
        seqsed.load("model").export("model/card.json", overwrite=True)
    seqsed.write_labels(events, "order.tsv", overwrite=True)
    seqsed.write_labels(events[:1], "order.tsv")
    assert len(seqsed.read_labels("order.tsv")) == 1


@pytest.mark.parametrize(
    "command",
    [
        "detect model audio --out model/card.json",
        "detect registry audio --out registry/registry.json",
        "align model audio --labels tracks --out model/card.json",
        "convert tracks --audio audio --out audio/clip2.flac",
        "convert tracks --kind tags --out tracks/clip1.txt",
        "convert tracks --format audacity --out tracks",
        "align model audio --labels tracks --format audacity --out tracks",
    ],
)
def test_an_input_is_never_replaced(workspace, command):
    invoke("convert", "model-events.tsv", "--out=tracks", "--format=audacity")
    assert "one of the inputs" in invoke(*command.split(), "--overwrite", status=2).stderr


def test_pipes_and_standard_output_are_written_through(workspace):
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as threads:
        received = threads.submit(Path("pipe").read_text)
        invoke(*DETECT, "--out=pipe")
    assert Path("pipe").is_fifo() and received.result().count("clip1.flac") == 4
    assert invoke(*DETECT, "--out=-").stdout == received.result()
    assert invoke(*DETECT, "--out=-", "--format=audacity").stdout.count("\n") == 4
    assert "needs a folder" in invoke("convert", "inbox.tsv", "--out=-", "--format=raven", status=2).stderr
    assert not Path("-").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train audio --labels inbox.tsv --overwrite --out registry", "is a registry"),
        ("train audio --labels inbox.tsv --overwrite --out registry/versions/0001", "inside the registry"),
        ("detect model audio --overwrite --out registry/versions/0002/held-out.json", "inside the registry"),
        ("detect registry audio --overwrite --out model/card.json", "describes the folder"),
        ("detect model audio --format raven --out model", "is a model"),
        ("mix --events audio --scenes audio --out model", "is a model"),
        ("retrain audio --labels inbox.tsv --registry model", "is a model"),
    ],
)
def test_a_folder_has_one_kind(workspace, command, message):
    assert message in invoke(*command.split(), status=2).stderr


def test_a_model_is_replaced_until_somebody_edits_its_card(workspace):
    model, folder = Model.load(Path("model")), Path("model")
    for classes in ("abcdefgh", "ijklmnop"):
        model.card = model.card.model_copy(update={"classes": list(classes)})
        with MODEL.replacing(folder, Guard()):
            model.save(folder)
    (folder / "card.json").write_text((folder / "card.json").read_text().replace('"i"', '"renamed"'))
    with pytest.raises(InputError, match=r"card\.json: has changed"):
        seqsed.train("audio", "inbox.tsv", folder)


def test_a_released_run_is_run_again_unless_a_result_was_edited(tmp_path):
    for is_edited in (False, True):
        (folder := tmp_path / str(is_edited)).mkdir()
        for time, name in enumerate([OWNER_MARK, *RUN.results]):
            (folder / name).write_text(name)
            os.utime(folder / name, (0, time + 60 * (is_edited and name == "detections.tsv")))
    RUN.check(tmp_path / "False", Guard())
    with pytest.raises(InputError, match=r"detections\.tsv"):
        RUN.check(tmp_path / "True", Guard())


@pytest.mark.parametrize("name", ["train/strong.tsv", "train/audio/train_00000.wav"])
def test_mixing_again_keeps_what_was_corrected(banks, tmp_path, name):
    mix_here(*banks, tmp_path / "mix", MixSettings(clips=5))
    (tmp_path / "mix" / name).write_text(CORRECTION)
    with pytest.raises(InputError, match="has changed"):
        mix_here(*banks, tmp_path / "mix", MixSettings(clips=5, seed=1))
    assert (tmp_path / "mix" / name).read_text() == CORRECTION


def test_a_second_detect_on_one_output_waits(workspace, monkeypatch):
    request = {"model": "model", "audio": "audio/clip1.flac", "out": Path("found.tsv")}
    running, most, run = [], [], Batch.run

    def counted(*arguments, **options):
        running.append(threading.current_thread())
        unsaved = run(*arguments, **options)
        most.append(len(running))
        running.pop()
        return unsaved

    monkeypatch.setattr(Batch, "run", counted)
    with ThreadPoolExecutor() as threads:
        list(threads.map(perform, [detect] * 2, [request] * 2))
    assert most == [1, 1] and len(read_labels(request["out"])["clip1.flac"].events) == 4


def test_the_record_stays_small_and_survives_damage(tmp_path):
    for number in range(300):
        Guard().write(tmp_path / "a.txt", b"%d" % number, durable=False)
    assert len((tmp_path / RECORD_FILE).read_text().splitlines()) < 210
    (tmp_path / RECORD_FILE).write_bytes(b"\xff[[1], 2]\n7\n" + (tmp_path / RECORD_FILE).read_bytes())
    Guard().write(tmp_path / "a.txt", b"last")
    assert (tmp_path / "a.txt").read_text() == "last"


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_commands_loses_a_byte_that_a_person_wrote(workspace, seed):
    rng = random.Random(seed)
    shutil.rmtree("registry")
    for number in (2, 3, 4):
        Path(f"audio/clip{number}.flac").unlink()
    Path("order.tsv").write_text(HAND_MADE, encoding="utf-8")
    Path("link.tsv").symlink_to("a.tsv")
    Path("hard.tsv").hardlink_to("order.tsv")
    invoke(*DETECT, "--out=tracks", "--format=audacity")
    theirs = {p: p.read_bytes() for p in map(Path, ["order.tsv", "audio/clip1.flac", "model/card.json"])}
    editable = ["a.tsv", "b.csv", "link.tsv", "tracks/clip1.txt", "scores/clip1.tsv", "a.html"]
    places = [
        *map(str, theirs),
        *editable,
        "hard.tsv",
        "tracks",
        "audio",
        "model",
        "scores",
        "audio/../order.tsv",
    ]
    statuses = []
    for step in range(40):
        path = Path(rng.choice(editable)).resolve()
        if rng.random() < 0.15 and path.parent.is_dir() and not path.is_dir():
            path.write_text(f"{step}\t{step + 1}\thorn\n" if path.suffix == ".txt" else HAND_MADE)
            theirs[path] = path.read_bytes()
        source = rng.choice(["order.tsv", "tracks", "a.tsv"])
        command = rng.choice(
            [
                [*DETECT, f"--min-confidence={rng.random()}"],
                [*DETECT, f"--{rng.choice(['scores', 'report'])}={rng.choice(places)}"],
                ["convert", source, "--audio=audio"],
                ["convert", source, "--kind=tags"],
                ["align", "model", "audio", "--labels", source],
            ]
        )
        form = rng.choice([[], [], ["--format=audacity"], ["--format=json"]])
        statuses.append(invoke(*command, *form, "--out", rng.choice(places), status=None).exit_code)
        assert {path: path.read_bytes() for path in theirs} == theirs
    assert statuses.count(0) >= 3 and statuses.count(2) >= 3
