"""Pretrained encoders, against the library's own way to run them."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from conftest import TINY

import seqsed
from sedcore.base.errors import InputError
from sedcore.features.extract import build_front_end
from sedcore.features.pretrained import encoder_folder, pinned_encoder
from sedcore.models.card import read_card

WHISPER, RATE = "openai/whisper-tiny", 16_000
SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}


@pytest.fixture(scope="module")
def whisper():
    try:
        return pinned_encoder(WHISPER)
    except InputError as error:
        pytest.skip(str(error))


def test_whisper_gives_the_states_of_its_own_forward_pass(whisper):
    samples, folder = (
        np.random.default_rng(0).normal(0, 0.05, 30 * RATE).astype(np.float32),
        encoder_folder(whisper),
    )
    inputs = transformers.AutoFeatureExtractor.from_pretrained(folder)(
        samples, sampling_rate=RATE, return_tensors="pt"
    )
    encoder = transformers.AutoModel.from_pretrained(folder).encoder
    with torch.no_grad():
        expected = encoder(inputs.input_features, output_hidden_states=True).hidden_states[2][0]
        found = build_front_end(whisper).family.hidden_states(samples)[1]
    torch.testing.assert_close(found, expected - encoder.embed_positions.weight, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("family", ["AST", "Wav2Vec2", "Whisper"])
def test_a_burst_shows_in_the_frames_of_its_time_in_a_long_recording(family, tmp_path):
    sizes = {
        "AST": SMALL,
        "Wav2Vec2": SMALL
        | {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 2, "num_conv_pos_embedding_groups": 1},
        "Whisper": {
            "d_model": 48,
            "encoder_layers": 2,
            "decoder_layers": 1,
            "encoder_ffn_dim": 32,
            "decoder_ffn_dim": 32,
        },
    }
    torch.manual_seed(0)
    getattr(transformers, f"{family}Model")(
        getattr(transformers, f"{family}Config")(**sizes[family])
    ).save_pretrained(tmp_path)
    getattr(transformers, f"{family}FeatureExtractor")().save_pretrained(tmp_path)
    settings = pinned_encoder(str(tmp_path)).model_copy(update={"sample_rate": 8000, "hop_ms": 50})
    hum = np.sin(np.arange(25 * 8000) * np.pi / 4).astype(np.float32)
    burst = hum.copy()
    burst[17 * 8000 : 18 * 8000] = np.random.default_rng(0).normal(0, 0.5**0.5, 8000)
    plain, changed = (build_front_end(settings).rows(own).astype(np.float32) for own in (hum, burst))
    assert plain.shape == (501, settings.bands) and build_front_end(settings).rows(hum[:1]).shape == (
        1,
        settings.bands,
    )
    change = np.abs(changed - plain).mean(axis=1)
    assert np.flatnonzero(change > change.max() / 2).mean() * 0.05 == pytest.approx(17.5, abs=0.1)
    (tmp_path / "preprocessor_config.json").write_text("{}")
    with pytest.raises(InputError, match="has changed since"):
        encoder_folder(settings)


def test_a_model_learns_from_an_encoder_and_pins_it(whisper, corpus, tmp_path):
    # Only the probe is heard, so the events show that its frames are in step when stored and when read anew.
    changes = [
        *TINY,
        "training.epochs=1",
        "stages.probe.training.epochs=4",
        "probe={width: 32, class_weight: 1, timing_weight: 1}",
    ]
    labels = seqsed.read_labels(corpus / "train/strong.tsv")[:90]
    model = seqsed.train(corpus / "train/audio", labels, tmp_path / "model", encoder=WHISPER, changes=changes)
    assert (
        read_card(tmp_path / "model").recipe.encoder.revision == whisper.revision
        and len(whisper.revision) == 40
    )
    assert (
        seqsed.evaluate(corpus / "test/strong.tsv", model.detect(corpus / "test/audio"))["event"]["micro"][
            "f"
        ]
        > 0.7
    )
    aligned = model.align(corpus / "test/audio", corpus / "test/sequence.tsv")
    assert seqsed.evaluate(corpus / "test/strong.tsv", aligned)["event"]["micro"]["f"] > 0.7
    with pytest.raises(InputError, match="export"):
        model.export(tmp_path / "model.onnx")


def test_a_folder_that_brings_its_own_code_is_refused_before_any_work(whisper, corpus, tmp_path):
    folder = shutil.copytree(
        encoder_folder(whisper), tmp_path / "own", ignore=shutil.ignore_patterns("*.safetensors")
    )
    for config, message in [
        ({"model_type": "whisper"}, "weights as safetensors"),
        ({"auto_map": {"AutoModel": "own.Model"}}, "none of whisper"),
    ]:
        (folder / "config.json").write_text(json.dumps(config))
        with pytest.raises(InputError, match=message):
            seqsed.train(
                corpus / "train/audio", corpus / "train/strong.tsv", tmp_path / "model", encoder=folder
            )
    assert not (tmp_path / "seqsed-work").exists()


def test_a_missing_extra_and_a_failed_download_are_named(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"nobody/nothing: cannot be read as .* Hugging Face hub"):
        pinned_encoder("nobody/nothing")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"pip install '.\[encoder\]'"):
        pinned_encoder(WHISPER)


def test_nothing_that_downloads_is_loaded_without_the_option(tiny_model, corpus):
    detecting = f"seqsed.load(r'{tiny_model}').detect(r'{corpus}/test/audio')"
    program = f"import sys, seqsed; {detecting}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "torch" in loaded and not {"transformers", "huggingface_hub"} & set(loaded)
