"""Training and scoring through the command line, with each result kept so that a benchmark can resume."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from sedcore.base.files import read_json, write_json

type Figures = dict[str, float]
FORMATS = {
    "ER": ".2f",
    "minutes": ".1f",
    "events a clip": ".2f",
    **dict.fromkeys(["labels", "usable", "usable but poor", "good", "good and usable"], ".0f"),
    "MB": ".0f",
    "report MB": ".1f",
}


def seqsed(*arguments: object) -> str:
    command = [str(Path(sys.executable).with_name("seqsed")), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train(corpus: Path, labels: Path, model: Path, *options: object) -> Figures:
    started = time.monotonic()
    seqsed("train", corpus / "train/audio", "--labels", labels, "--out", model, *options)
    return {"minutes": (time.monotonic() - started) / 60}


def score(reference: Path, estimate: Path, *options: object) -> Figures:
    scores = json.loads(seqsed("evaluate", reference, estimate, "--json", *options))
    return {
        "segment F": scores["segment"]["micro"]["f"],
        "ER": scores["segment"]["micro"]["error_rate"],
        "event F": scores["event"]["micro"]["f"],
        "token error rate": scores["sequence"]["token_error_rate"],
    }


def detect(model: Path, audio: Path, *options: object) -> Path:
    found = model.with_name(f"{model.name}-found.tsv")
    seqsed("detect", model, audio, "--out", found, *options)
    return found


def align(model: Path, corpus: Path, labels: Path) -> Path:
    aligned = model.with_name(f"{model.name}-aligned.tsv")
    seqsed("align", model, corpus / "train/audio", "--labels", labels, "--out", aligned)
    return aligned


def kept(path: Path, measure: Callable[[], Any]) -> Any:
    if not path.exists():
        write_json(path, measure(), indent=2)
    return read_json(path)


def cell(measure: str, value: float | None) -> str:
    if value is None:
        return ""
    return format(value, FORMATS.get(measure, ".1%"))


def print_table(rows: Iterable[tuple[str, Figures]], measures: Sequence[str]) -> None:
    print("| | " + " | ".join(measures) + " |\n|---" + "|--:" * len(measures) + "|")
    for name, figures in rows:
        print(f"| {name} | " + " | ".join(cell(measure, figures.get(measure)) for measure in measures) + " |")
