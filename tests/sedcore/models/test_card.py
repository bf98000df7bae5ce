"""A saved model's output follows its card and weights, and nothing else."""

import json
import shutil
import sys
from functools import partial

import numpy as np
import pytest
import torch
from pydantic import BaseModel

from sedcore.audio.read import read_audio
from sedcore.base.errors import InputError
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, LabelKind
from sedcore.models.card import ModelCard, read_card
from sedcore.models.model import Model
from sedcore.models.overrides import apply_changes
from sedcore.models.recordings import detect_files, detect_recordings
from sedcore.models.streaming import EventStream
from sedcore.training.recipes.load import load_recipe

RATE = 16_000
# Small enough that half a minute is read in windows, in excerpts, and with overlapping events.
SHORT = ["network.longest_whole=144", "network.windows.excerpt_steps=2", "decoder.overlap=true"]


@pytest.fixture(scope="module")
def samples(released):
    """Three clips, with digital silence after the second."""
    clips = [read_audio(released / f"audio/clip{n}.flac", sample_rate=RATE) for n in (1, 2, 3)]
    return np.concatenate([*clips[:2], np.zeros(2 * RATE, np.float32), clips[2]])


@pytest.fixture
def edited(released, tmp_path):
    """Opens a copy of the released model whose card has these changes."""

    def load(*changes):
        values = read_card(released / "model").model_dump(mode="json")
        apply_changes(values["recipe"], [*SHORT, *changes])
        (tmp_path / "card.json").write_text(json.dumps(values))
        shutil.copyfile(released / "model" / values["weights"], tmp_path / values["weights"])
        return Model.load(tmp_path, device="cpu")

    return load


def detections(model, samples):
    ((_, result),) = detect_recordings(
        model, [("", stream := EventStream(model), stream.excerpts([samples]))]
    )
    return result.found.events


def aligned(model, samples):
    order = ClipLabels(LabelKind.SEQUENCE, tokens=tuple(3 * model.card.classes))
    return list(model.align([model.features(samples)], [order]))


def test_no_constant_in_the_code_changes_a_saved_model(edited, samples, monkeypatch):
    def output():
        model = edited("decoder.align_overlap=true", "decoder.limits.exact_cells=1000")
        return detections(model, samples), aligned(model, samples)

    before = output()
    # These are sizes of work, versions, and stand-ins for infinity.
    exempt = (
        "BATCH_",
        "MEL_BLOCK",
        "MOST_THREADS",
        "FRAMES_BEFORE_NUMBA",
        "BLOCK_SAMPLES",
        "FORMAT_VERSION",
        "IMPOSSIBLE",
        "NEVER",
    )
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(("sedcore.features.", "sedcore.models.")):
            for name, value in list(vars(module).items()):
                if name.isupper() and type(value) in (int, float) and not name.startswith(exempt):
                    monkeypatch.setattr(module, name, 2 * value)
    assert before[0] and output() == before


def test_each_number_in_the_card_is_read(edited, samples):
    changes = [
        "features.min_power=0.01",
        "features.silence_rms=0",
        "features.silence_step=1e6",
        "features.silence_live_frames=100000",
        "features.silence_fill_quantile=0.9",
        "features.silence_fill_frames=3",
        "network.normalisation.dynamic_range_db=20",
        "network.normalisation.floor_quantile=0.6",
        "network.normalisation.floor_frames=5",
        "network.normalisation.rise_unit_db=6",
        "network.normalisation.spectrum_unit_db=4",
        "network.windows.step=64",
        "network.windows.margin=4",
        "network.windows.excerpt_steps=20",
        "network.longest_whole=800",
        "decoder.overlap_cost=5",
        "decoder.min_probability=0.4",
    ]
    before = detections(edited(), samples)
    assert [change for change in changes if detections(edited(change), samples) == before] == []


def test_forced_alignment_reads_its_numbers_from_the_card(edited, samples):
    changes = ["half_confidence_ratio=1", "limits.exact_cells=1000", "limits.order_rounds=0"]
    before, *after = (
        aligned(edited("decoder.align_overlap=true", f"decoder.{change}"), samples)
        for change in ["event_bonus=2", *changes]
    )
    assert before not in after


def test_the_decoder_uses_its_own_lengths_and_priors(edited, samples):
    model = edited("decoder.overlap=false")
    assert detections(model, samples)
    model.decoder.log_priors[len(model.card.classes)] = 1000
    assert not detections(model, samples)
    model.decoder.log_priors.zero_()
    model.decoder.durations.fill_(-1000)[:, 9] = 0
    lengths = {round(event.offset - event.onset, 3) for event in detections(model, samples[: 8 * RATE])}
    assert max(lengths) == 0.64


def test_tuned_settings_reach_the_decoder_and_the_saved_card(edited, samples, tmp_path):
    model = edited()
    model.tune_decoder(model.card.recipe.decoder.model_copy(update={"min_confidence": 1.0}))
    model.save(tmp_path / "tuned")
    assert detections(model, samples) == detections(Model.load(tmp_path / "tuned"), samples) == ()


def test_a_migrated_model_gives_its_stored_events_also_once_saved_anew(released, tmp_path):
    Model.load(released / "model").save(tmp_path / "saved")
    assert json.loads((tmp_path / "saved/card.json").read_text())["format_version"] == 2
    stored = read_labels(released / "model-events.tsv")
    for folder in (released / "model", tmp_path / "saved"):
        for name, result in detect_files(Model.load(folder), {n: released / "audio" / n for n in stored}):
            assert result.found.labels == stored[name].labels
            for ours, theirs in zip(result.found.events, stored[name].events, strict=True):
                assert ours[:2] == pytest.approx(theirs[:2], abs=0.065)
                assert ours.confidence == pytest.approx(theirs.confidence, abs=0.03)


def left_to_defaults(settings):
    nested = [value for _, value in settings if isinstance(value, BaseModel)]
    own = type(settings).model_fields.keys() - settings.model_fields_set
    return own.union(*map(left_to_defaults, nested))


def test_the_migration_leaves_no_number_to_a_default(released):
    assert left_to_defaults(read_card(released / "model").recipe) == set()


@pytest.mark.parametrize("name", ["ctc-cluster", "strong-crnn", "weak-attention", "two-pass-cqt"])
def test_the_migration_knows_each_published_systems_outputs(released, name):
    recipe, values = load_recipe(name), json.loads((released / "model/card.json").read_text())
    values["recipe"] = recipe.model_dump(mode="json")
    assert ModelCard.parse(values, "card").layout is recipe.fits[-1].objective.layout


def test_the_last_stages_changes_are_part_of_the_network(edited):
    assert edited("stages.detector.network.longest_whole=333").network.longest_whole == 333


def test_a_card_that_is_not_whole_or_not_of_its_weights_is_refused(released, edited, tmp_path):
    model = edited()
    values = json.loads((tmp_path / "card.json").read_text())
    first_format = json.loads((released / "model/card.json").read_text())
    for card, message in [
        (values | {"classes": [*model.card.classes, "owl"]}, "not this card's"),
        (values | {"layout": "ctc"}, "the search decoder cannot read ctc outputs"),
        (first_format | {"recipe": {}}, "card.json: is not a whole card of format 1"),
    ]:
        (tmp_path / "card.json").write_text(json.dumps(card))
        with pytest.raises(InputError, match=message):
            Model.load(tmp_path)


def test_folded_batch_norm_gives_what_torchs_own_does(edited, samples):
    model = edited()
    clips = [model.features(samples[: 5 * RATE])]
    with model.in_full_precision():
        folded = model.frame_outputs(clips).logits
        for norm in (module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)):
            norm.training = True
            norm.forward = partial(
                torch.nn.functional.batch_norm,
                **dict(norm.named_parameters()),
                running_mean=norm.running_mean,
                running_var=norm.running_var,
            )
        np.testing.assert_allclose(folded, model.frame_outputs(clips).logits, atol=1e-3)
