"""Results on standard output, and skipped files on standard error."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from sedcore.models.card import ModelCard

RATES, BAR = ("precision", "recall"), 10
COLUMNS = {
    "F": "f",
    "precision": "precision",
    "recall": "recall",
    "ER": "error_rate",
    "D": "deletion_rate",
    "I": "insertion_rate",
    "S": "substitution_rate",
}


def _cell(row: dict[str, float], key: str) -> str:
    if row.get("reference") == 0 and key not in ("f", "precision"):
        return "-"
    return format(row[key], ".2f" if key.endswith("rate") else ".1%")


def _table(title: str, rows: dict[str, dict[str, float]]) -> None:
    width = max(map(len, [title, *rows]))
    shown = {heading: key for heading, key in COLUMNS.items() if any(key in row for row in rows.values())}
    click.echo(title.ljust(width) + "".join(heading.rjust(max(8, len(heading) + 2)) for heading in shown))
    for name, row in rows.items():
        cells = (
            _cell(row, key).rjust(max(8, len(heading) + 2)) for heading, key in shown.items() if key in row
        )
        click.echo(name.ljust(width) + "".join(cells))


def print_scores(scores: dict[str, Any], *, by_class: bool = False) -> None:
    measures = [measure for measure in ("segment", "event", "tagging") if measure in scores]
    averages = {f"{m}, {average}": scores[m][average] for m in measures for average in ("micro", "macro")}
    _table(f"{scores['files']} file{'s' * (scores['files'] != 1)}", averages)
    for name, rate in scores.get("sequence", {}).items():
        click.echo(f"{name.replace('_', ' ')}: {rate:.1%}")
    if "segment" in scores:
        click.echo(f"frame accuracy, event against background: {scores['activity']['frame_accuracy']:.1%}")
        click.echo(f"SD of segment ER over classes: {scores['segment']['macro']['error_rate_sd']:.2f}")
    for scenario, value in scores.get("psds", {}).items():
        click.echo(f"PSDS, {scenario.replace('_', ' ')}: {value:.3f}")
    for measure in measures if by_class else ():
        click.echo()
        _table(f"{measure} by class", scores[measure]["classes"])
    if points := scores.get("thresholds"):
        _curve(points, measures[:2], None)
        for label in scores[measures[0]]["classes"] if by_class else ():
            _curve(points, measures[:2], label)


def _curve(points: Sequence[dict[str, Any]], measures: Sequence[str], label: str | None) -> None:
    """Precision and recall against the least confidence, as figures and as bars."""
    click.echo(f"\n{label or 'All classes'}")
    click.echo(
        "confidence" + "".join(f"  {f'{m} {rate}':{8 + BAR}}" for m in measures for rate in RATES).rstrip()
    )
    for point in points:
        rows = [point[m]["classes"].get(label) if label else point[m]["micro"] for m in measures]
        if all(rows) and rows[0]["estimated"]:
            cells = (
                f"  {row[rate]:6.1%}  {'#' * round(BAR * row[rate]):{BAR}}" for row in rows for rate in RATES
            )
            click.echo(f"{point['threshold']:10.2f}{''.join(cells)}".rstrip())


def print_verdict(card: ModelCard) -> None:
    from seqsed.reports.verdict import class_verdicts, summary

    verdicts = class_verdicts(card)
    width = max(len(verdict.label) for verdict in verdicts)
    click.echo()
    for verdict in verdicts:
        sentences = filter(None, [verdict.evidence, verdict.confusion, verdict.advice])
        click.echo(f"{verdict.label:{width}}  {verdict.standing:9}  {' '.join(sentences)}")
    click.echo("\n" + "\n".join(summary(card)))


def print_written(*paths: Path | None) -> None:
    """Name the results, unless standard output holds one of them."""
    from sedcore.base.outputs import is_standard_output

    if not any(map(is_standard_output, written := list(filter(None, paths)))):
        click.echo("\n".join(map(str, written)))


def exit_if_skipped(reasons: Sequence[str]) -> None:
    for reason in reasons:
        click.echo(f"skipped {reason}", err=True)
    if reasons:
        sys.exit(3)
