"""The commands that the hosts run, and the results that must be those of one host."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sedcore.models.card import read_card
from seqsed.storage.registry import Registry

SMALL = [
    f"--set={change}"
    for change in (
        *("network.channels=[8,16,16]", "network.width=32", "network.dilations=[1]", "features.bands=32"),
        *("training.epochs=8", "training.epoch_steps=40", "training.learning_rate=0.01"),
        *(
            "stages.aligner.network={channels: [8, 16, 16], width: 32, dilations: []}",
            "stages.alignment.rounds=0",
        ),
        *("stages.aligner.training.epochs=8", "stages.aligner.training.epoch_steps=40"),
    )
]


class Job(NamedTuple):
    """`arguments` takes the folders of the inputs and of the output. A fault strikes during `task`."""

    arguments: Callable[[Path, Path], list[object]]
    results: Callable[[Path], object]
    task: str


def _run_results(out: Path) -> object:
    return read_card(out / "model").weights, *(
        (out / n).read_bytes() for n in ("detections.tsv", "metrics.json")
    )


def _registry_results(out: Path) -> object:
    index = (registry := Registry(out)).read()
    versions = [(v.decision, v.score, read_card(registry.model(v.version)).weights) for v in index.versions]
    return versions, index.champions


JOBS = {
    "run": Job(
        lambda data, out: [
            *("run", "--events", data / "bank/events", "--scenes", data / "bank/scenes", "--out", out),
            *(
                "--clips=400",
                "--set=mix.clip_seconds=5",
                "--set=mix.max_events=2",
                "--set=mix.min_events=1",
                *SMALL,
            ),
        ],
        _run_results,
        "run_stage",
    ),
    "retrain": Job(
        lambda data, out: [
            "retrain",
            data / "audio",
            "--labels",
            data / "sequence.tsv",
            "--registry",
            out,
            *SMALL,
        ],
        _registry_results,
        "run_stage",
    ),
    "inbox": Job(
        lambda data, out: ["detect", data / "model", data / "audio", "--inbox", "--out", out / "events.tsv"],
        lambda out: (out / "events.tsv").read_bytes(),
        "Batch.run",
    ),
}
