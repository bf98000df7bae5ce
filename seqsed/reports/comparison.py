"""A comparison's tables, from the scores of its runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from pydantic import BaseModel

from sedcore.base.files import read_text
from sedcore.metrics.scores import Scores

PUBLISHED = yaml.safe_load(read_text(Path(__file__).with_name("published.yaml")))
SEGMENT_COLUMNS = {
    "ER": "segment.micro.error_rate",
    "D": "segment.micro.deletion_rate",
    "I": "segment.micro.insertion_rate",
    "S": "segment.micro.substitution_rate",
    "F": "segment.micro.f",
    "SD of ER": "segment.macro.error_rate_sd",
    "event F": "event.micro.f",
    "tagging F": "tagging.micro.f",
}
PERCENTAGES = (".f", ".recall", ".frame_accuracy")


class RunScores(BaseModel):
    """`other_distance` has a clustering recipe's scores with the distance that it does not use."""

    recipe: str
    fold: int | None
    labels: str
    features: str
    is_two_pass: bool
    minutes: float
    feature_ms: float
    scores: Scores
    distance: str | None = None
    other_distance: Scores | None = None


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    columns: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        rule = ["---", *["--:"] * (len(self.columns) - 1)]
        escaped = ([cell.replace("|", "\\|") for cell in row] for row in (self.columns, rule, *self.rows))
        lines = [f"| {' | '.join(row)} |" for row in escaped]
        return "\n".join([f"{self.title}. {self.note}", "", *lines])


def _at(scores: Scores, field: str | Sequence[str]) -> Any:
    node: Any = scores
    for part in field.split(".") if isinstance(field, str) else field:
        node = node.get(part) if node else None
    return node


def _spread(values: Sequence[float | None], *, percent: bool) -> str:
    known = pd.Series([value * (100 if percent else 1) for value in values if value is not None], dtype=float)
    if known.empty:
        return ""
    digits = 1 if percent else 2
    deviation = f" ± {known.std():.{digits}f}" if len(known) > 1 else ""
    return f"{known.mean():.{digits}f}{deviation}{'%' if percent else ''}"


def _cell(scores: Sequence[Scores], field: str) -> str:
    return _spread([_at(one, field) for one in scores], percent=field.endswith(PERCENTAGES))


class Comparison(BaseModel):
    """`test` has the selected recipe's one run on the test split, or is None if there were no folds."""

    training_clips: int
    test_clips: int
    folds: int
    changes: list[str]
    runs: list[RunScores]
    test: RunScores | None = None

    @property
    def by_recipe(self) -> dict[str, list[RunScores]]:
        runs = defaultdict(list)
        for run in self.runs:
            runs[run.recipe].append(run)
        return runs

    @property
    def criterion(self) -> str:
        return "segment" if all("segment" in run.scores for run in self.runs) else "tagging"

    def best(self) -> str:
        f = pd.Series([run.scores[self.criterion]["micro"]["f"] for run in self.runs])
        return str(f.groupby([run.recipe for run in self.runs], sort=False).mean().idxmax())

    def overview(self) -> list[Table]:
        tables = [self._systems(), self._test(), self._distances(), self._features()]
        return [table for table in tables if table.rows]

    def markdown(self) -> str:
        return "\n\n".join(table.markdown() for table in self.overview())

    def _score_row(self, runs: Sequence[RunScores]) -> list[str]:
        cells = [_cell([run.scores for run in runs], field) for field in SEGMENT_COLUMNS.values()]
        return [runs[0].recipe, runs[0].labels, *cells, f"{sum(run.minutes for run in runs) / len(runs):.1f}"]

    def _systems(self) -> Table:
        rows = [self._score_row(runs) for runs in self.by_recipe.values()]
        for row in PUBLISHED["hou"]["table_1"]:
            cells = [_spread([row.get(name)], percent=name == "F") for name in SEGMENT_COLUMNS]
            rows.append([f"{row['system']}, published*", row["labels"], *cells, ""])
        where = f"Mean ± SD over {self.folds} folds" if self.folds else "On the test split"
        note = f"{where}; 1 s segments. *Measured on other data: {PUBLISHED['hou']['data']}."
        return Table("Systems", note, ["Recipe", "Labels", *SEGMENT_COLUMNS, "Minutes"], rows)

    def _test(self) -> Table:
        note = f"Selected by mean {self.criterion} F, trained on all folds, and scored once."
        rows = [self._score_row([self.test])] if self.test else []
        return Table("Test split", note, ["Recipe", "Labels", *SEGMENT_COLUMNS, "Minutes"], rows)

    def _distances(self) -> Table:
        rows = []
        for recipe, runs in self.by_recipe.items():
            for distance, published in PUBLISHED["hou"]["clustering"].items() if runs[0].distance else ():
                scores = [r.scores if r.distance == distance else r.other_distance or {} for r in runs]
                fields = ["activity.frame_accuracy", SEGMENT_COLUMNS["F"], SEGMENT_COLUMNS["ER"]]
                cells = [_cell(scores, field) for field in fields]
                rows.append([f"{recipe}, {distance}", *cells, f"{published:.1%}"])
        columns = ["Clustering", "Frame accuracy", "F", "ER", "Published accuracy*"]
        return Table("Pearson against Euclidean", "*Measured on other data.", columns, rows)

    def _two_pass(self) -> dict[str, list[RunScores]]:
        return {recipe: runs for recipe, runs in self.by_recipe.items() if runs[0].is_two_pass}

    def _features(self) -> Table:
        rows = []
        for recipe, runs in self._two_pass().items():
            published, scores = PUBLISHED["raj"]["macro"][runs[0].features], [run.scores for run in runs]
            ours = [_cell(scores, "event.macro.f"), _cell(scores, "event.macro.error_rate")]
            theirs = [f"{published['f']:.1%}", f"{published['error_rate']:.2f}"]
            rows.append([recipe, runs[0].features, *ours, f"{runs[0].feature_ms:.1f}", *theirs])
        measured, quoted = ["Event F", "Event ER", "ms for 10 s"], ["Published F*", "Published ER*"]
        data = PUBLISHED["raj"]["data"]
        note = f"Macro scores; features timed on one core. *Measured on other data: {data}."
        return Table("CQT against log-mel", note, ["Recipe", "Features", *measured, *quoted], rows)

    @property
    def classes(self) -> list[str]:
        return sorted({label for run in self.runs for label in run.scores["tagging"]["classes"]})

    def by_class(self) -> list[Table]:
        event = {"F": ("event", "f"), "ER": ("event", "error_rate")}
        tables = [
            self._class_table("Tagging accuracy by class", self.by_recipe, {"": ("tagging", "recall")}),
            self._class_table("Segment error rate by class", self.by_recipe, {"": ("segment", "error_rate")}),
            self._class_table("Event scores by class, CQT against log-mel", self._two_pass(), event),
        ]
        return [table for table in tables if any(cell for row in table.rows for cell in row[1:])]

    def _class_table(
        self, title: str, recipes: dict[str, list[RunScores]], measures: dict[str, tuple[str, str]]
    ) -> Table:
        def cell(runs: Sequence[RunScores], label: str, measure: str, rate: str) -> str:
            by_run = (_at(run.scores, [measure, "classes", label]) for run in runs)
            present = [scores.get(rate) for scores in by_run if scores and scores["reference"]]
            return _spread(present, percent=rate != "error_rate")

        columns = [f"{recipe} {name}".strip() for recipe in recipes for name in measures]
        rows = [
            [label, *(cell(runs, label, *field) for runs in recipes.values() for field in measures.values())]
            for label in self.classes
        ]
        return Table(title, "", ["Class", *columns], rows)

    def confusions(self) -> dict[str, dict[str, Counter[str]]]:
        summed: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for run in self.runs:
            for label, row in run.scores.get("confusion", {}).items():
                summed[run.recipe][label].update(row)
        return summed
