"""Work inside one process, on one core: features, clustering and scores."""

import multiprocessing
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import librosa
import numpy as np
import sed_eval
import torch
from threadpoolctl import threadpool_limits

from benchmarks.harness import detect
from benchmarks.speed.timing import Inputs, Row, best_of, check, faster, seconds_of, slower, timed
from sedcore.audio.read import read_audio
from sedcore.features.extract import build_front_end
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, LabelTable, classes_of
from sedcore.metrics.evaluate import evaluate
from sedcore.models.card import read_card
from sedcore.models.model import BATCH_CLIPS, Model
from sedcore.training.recipes.load import load_recipe

CLIPS = 64
PATIENCE_SECONDS = 20


def _one_core() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)


def _clips(inputs: Inputs, rate: int) -> np.ndarray:
    return np.stack(
        [read_audio(p, sample_rate=rate) for p in sorted(inputs.mix41.glob("test/audio/*"))[:CLIPS]]
    )


def log_mel(inputs: Inputs) -> Iterator[Row]:
    _one_core()
    auto = read_card(inputs.model).recipe.features
    for name, settings in [("`auto`'s", auto), ("the paper's", load_recipe("ctc-cluster-paper").features)]:
        clips, extractor = _clips(inputs, settings.sample_rate), build_front_end(settings)
        spectrogram = partial(
            librosa.feature.melspectrogram,
            sr=settings.sample_rate,
            n_fft=settings.fft_size,
            hop_length=settings.hop,
            window=settings.window,
            n_mels=settings.bands,
            fmin=settings.min_hz,
            fmax=settings.top_hz,
        )

        def ours(clips: np.ndarray = clips, extractor: torch.nn.Module = extractor) -> list[torch.Tensor]:
            return [extractor(torch.from_numpy(clip)) for clip in clips]

        def peer(clips: np.ndarray = clips, spectrogram: Any = spectrogram) -> list[np.ndarray]:
            return [librosa.power_to_db(spectrogram(y=clip), top_db=None) for clip in clips]

        expected = peer()[0].T
        check(np.abs(ours()[0].numpy() - expected)[expected > expected.max() - 70].max() < 0.05, "log-mel")
        own, other = best_of(7, ours, peer)
        yield faster(f"log-mel, a clip, {name} settings", own / CLIPS, other / CLIPS, "librosa", 2.5)


def cqt(inputs: Inputs) -> Iterator[Row]:
    _one_core()
    settings = load_recipe("two-pass-cqt").features
    clips, extractor = _clips(inputs, settings.sample_rate), build_front_end(settings)

    def ours() -> list[torch.Tensor]:
        return [extractor(torch.from_numpy(clip)) for clip in clips]

    def peer() -> list[np.ndarray]:
        transform = partial(
            librosa.cqt, sr=settings.sample_rate, hop_length=settings.hop, fmin=settings.min_hz
        )
        return [np.abs(transform(batch)) for batch in np.split(clips, CLIPS // 16)]

    expected = peer()[0][0].T
    error = np.linalg.norm(10 ** (ours()[0].numpy() / 20) - expected) / np.linalg.norm(expected)
    check(bool(error < 0.01), "CQT")
    own, other = best_of(5, ours, peer)
    yield faster(f"CQT, a clip, within {error:.2%}", own / CLIPS, other / CLIPS, "librosa in batches", 2)


def clustering(inputs: Inputs) -> Iterator[Row]:
    _one_core()
    model = Model.load(inputs.models / "mix41-ctc-cluster", device="cpu")
    features = [model.features(clip) for clip in _clips(inputs, model.clock.sample_rate)]
    batches = [features[start : start + BATCH_CLIPS] for start in range(0, CLIPS, BATCH_CLIPS)]
    both, alone = best_of(
        9,
        lambda: [model.decode(model.frame_outputs(batch)) for batch in batches],
        lambda: [model.frame_outputs(batch) for batch in batches],
    )
    yield slower("`ctc-cluster` detection, a clip", both / CLIPS, alone / CLIPS, "its network alone", 1.5)


def _plain_sed_eval(reference: LabelTable, estimate: LabelTable) -> list[float]:
    classes = sorted({*classes_of(reference), *classes_of(estimate)})
    scorers = [
        sed_eval.sound_event.SegmentBasedMetrics(classes, 1.0),
        sed_eval.sound_event.EventBasedMetrics(classes, t_collar=0.2, percentage_of_length=0.2),
    ]
    for name, true in reference.items():
        sides = [
            [{"onset": e.onset, "offset": e.offset, "event_label": e.label} for e in labels.events]
            for labels in (true, estimate[name])
        ]
        for scorer in scorers:
            scorer.evaluate(*sides)
    overall = [scorer.results_overall_metrics() for scorer in scorers]
    return [own[key][key] for own in overall for key in ("f_measure", "error_rate")]


def _as_one_file(table: LabelTable, clips: int) -> LabelTable:
    own = list(table.values())[:clips]
    moved = (
        e._replace(onset=10 * i + e.onset, offset=10 * i + e.offset)
        for i, c in enumerate(own)
        for e in c.events
    )
    return {"long.wav": ClipLabels.timed(moved)}


def scores(inputs: Inputs) -> Iterator[Row]:
    warnings.simplefilter("ignore")
    found_file = detect(inputs.model, inputs.mix41 / "test/audio")
    tables = read_labels(inputs.mix41 / "test/strong.tsv"), read_labels(found_file)
    many = [{f"{copy}/{name}": table[name] for copy in range(10) for name in tables[0]} for table in tables]
    hour, hours = ([_as_one_file(table, clips) for table in many] for clips in (360, 3600))
    for name, pair in [("10,000 clips", many), ("one 1 h file", hour)]:
        found, own = timed(partial(evaluate, pair[0], pair[1]))
        expected, other = timed(partial(_plain_sed_eval, pair[0], pair[1]))
        figures = [found[m]["micro"][key] for m in ("segment", "event") for key in ("f", "error_rate")]
        check(np.allclose(figures, expected), "scores")
        yield faster(f"segment and event scores, {name}", own, other, "the plain sed_eval loop", 2)
    short, long = best_of(3, partial(evaluate, hour[0], hour[1]), partial(evaluate, hours[0], hours[1]))
    # The plain loop's time grows with the square of the length, so it is stopped early.
    plain = multiprocessing.Process(target=_plain_sed_eval, args=hours)
    plain.start()
    waited = seconds_of(partial(plain.join, PATIENCE_SECONDS))
    plain.kill()
    yield faster("the same, one 10 h file", long, waited, "the plain loop, stopped", 2)
    yield slower("the same, linear in length", long, 10 * short, "ten times 1 h", 1.25)
