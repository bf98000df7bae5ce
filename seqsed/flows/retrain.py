"""A growing folder in; a new version in the registry, and perhaps a new champion, out."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from sedcore.base.outputs import Guard
from sedcore.labels.table import LabelTable
from seqsed.console import say
from seqsed.flows import dashboard
from seqsed.flows import parameters as p
from seqsed.flows.cluster import Cluster, dask_cluster
from seqsed.flows.detect import detect_stored
from seqsed.flows.train import train_job
from seqsed.operations.detection.trial import all_detections
from seqsed.operations.options import recipe_changes
from seqsed.operations.retraining.round import Round
from seqsed.storage.registry import Registry, Version
from seqsed.turns import own_turn


@dashboard.watched_flow("retrain")
def retrain(
    audio: p.Audio,
    labels: p.Labels,
    registry: Annotated[Path, Field(description="The folder of model versions; made if it does not exist")],
    recipe: p.RecipeName = "auto",
    changes: p.Changes = None,
    seed: p.Seed = None,
    max_minutes: p.MaxMinutes = None,
    label_kind: p.Kind = None,
    device: p.Device = "auto",
    workers: p.Workers = None,
    scheduler: p.Scheduler = None,
    label_column: p.Column = None,
    sources: p.Sources = None,
) -> str:
    """If the clips or labels have changed, train a challenger, and promote it if it beats the champion."""
    models, changes = Registry(registry), recipe_changes(changes, seed, max_minutes)
    models.create()
    with own_turn(models.work, may_skip=dashboard.is_scheduled()) as has_turn:
        if not has_turn:
            return "Another run is at work."
        current = Round.read(
            models, audio, p.as_list(labels), recipe, changes, label_kind, label_column, sources
        )
        dashboard.show_skipped(current.corpus.skipped)
        if not (outcome := current.nothing_new()):
            job = current.plan()
            current.save_sides()
            with dask_cluster(workers, scheduler, device, [audio], models.folder) as cluster:
                train_job(cluster, job, models.challenger, device, Guard(overwrite=True))
                entry = _challenge(cluster, current, device)
            decision = "promoted" if entry.promoted else "rejected"
            outcome = f"Version {entry.version} {decision}, by {entry.measure}. {entry.reason.capitalize()}."
            dashboard.announce(
                f"challenger.{decision}", models.folder, outcome, **entry.model_dump(mode="json")
            )
            dashboard.show_history(models)
            current.clear_up()
    say(outcome, on_screen=False)
    return outcome


def _challenge(cluster: Cluster, current: Round, device: str) -> Version:
    models, held_out = current.registry, current.held_out

    def found_by(title: str, model: Path) -> LabelTable:
        return all_detections(detect_stored(cluster, title, model, held_out.clips, models.work, device))

    found = found_by("Try the challenger", models.challenger)
    dashboard.show_examples(held_out.clips, current.features, models.work, held_out.labels, found)
    while True:
        # Someone may promote or roll back meanwhile. The challenger then meets the new champion.
        champion = models.read().champion
        rival_found = found_by("Try the champion", models.model(champion)) if champion else {}
        if entry := current.enter(found, champion, rival_found):
            return entry
