"""What a hundred reviews and one more training do to false events, with the reference as the reviewer."""

from pathlib import Path

import click
import numpy as np

import seqsed
from sedcore.audio.find import find_audio
from sedcore.labels.coverage import Intervals
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelTable
from sedcore.training.assessment import match
from seqsed.storage.review_project import Decision, Review

REVIEWS, TOLERANCE_SECONDS = 100, 0.2
RECALLS = (0.5, 0.6, 0.7, 0.8, 0.9)


def detections(model: Path, audio: Path) -> LabelTable:
    seqsed.write_labels(seqsed.load(model).detect(audio), path := model.with_suffix(f".{audio.name}.tsv"))
    return read_labels(path)


def false_events(truth: LabelTable, found: LabelTable) -> tuple[np.ndarray, int]:
    """For each right detection, the wrong ones that outrank it; last, all wrong ones. And the true events."""
    matches = match({name: truth[name] for name in found}, found, TOLERANCE_SECONDS)
    order = np.argsort([-(event.confidence or 0) for event in matches.detections], kind="stable")
    are_right = np.array(matches.are_right)[order]
    return np.append(np.cumsum(~are_right)[are_right], (~are_right).sum()), matches.true.total()


@click.command()
@click.argument("model", type=Path)
@click.argument("corpus", type=Path)
@click.option("--out", type=Path, default="runs/reviewing", show_default=True)
@click.option("--set", "changes", multiple=True, help="As for seqsed train.")
def main(model: Path, corpus: Path, out: Path, changes: tuple[str, ...]) -> None:
    """Review MODEL's least sure detections in half of CORPUS's test recordings, and score the other half."""
    truth, paths = read_labels(corpus / "test/strong.tsv"), find_audio(corpus / "test/audio")
    for index, (name, path) in enumerate(paths.items()):
        link = out / ("reviewed" if index // 4 % 2 else "unreviewed") / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(path)
    found = detections(model, out / "reviewed")
    review = Review(found, out / "decisions.tsv", paths)
    for detection in review.upcoming("unsure", "", REVIEWS - len(review.statuses())):
        events = truth[detection.name].events
        heard = [
            e.label for e in events if Intervals([e[:2]]).share_of(detection.onset, detection.offset) >= 0.4
        ]
        decision = Decision(status="absent", label=next(iter(heard), None))
        review.decide(
            detection, Decision(), Decision(status="confirmed") if detection.label in heard else decision
        )
    seqsed.train(out / "reviewed", out / "decisions.tsv", out / "model", from_model=model, changes=changes)
    (before, count), (after, _) = (
        false_events(truth, detections(own, out / "unreviewed")) for own in (model, out / "model")
    )
    click.echo(f"{len(review.statuses())} reviews. Of {count} calls in the other recordings:\n")
    click.echo("| Found | False events before | After |\n|--:|--:|--:|")
    for right in sorted({round(recall * count) for recall in RECALLS} | {min(len(before), len(after)) - 1}):
        if right < min(len(before), len(after)):
            click.echo(f"| {right} | {before[right - 1]} | {after[right - 1]} |")
    click.echo(f"| all: {len(before) - 1}, then {len(after) - 1} | {before[-1]} | {after[-1]} |")


if __name__ == "__main__":
    main()
