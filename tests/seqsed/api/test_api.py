"""The Python API, through the examples of its page."""

import json
import re
import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
import soundfile
import soxr
from conftest import CHECKOUT, TINY

import seqsed


@pytest.fixture(scope="module")
def model(tiny_model):
    return seqsed.load(tiny_model)


def test_the_docs_examples_run_without_prefect_or_dask(corpus, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.S)
    code = "\n".join(blocks).replace('changes=["training.epochs=10"]', f"changes={TINY}")
    (tmp_path / "data").symlink_to(corpus)
    checks = "assert scores['segment']['micro']['f'] > 0.6 and not {'prefect', 'dask'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"import sys\n{code}\n{checks}"], cwd=tmp_path, check=True)
    assert len(blocks) >= 3 and (tmp_path / "clip.png").stat().st_size > 10_000


def test_an_array_of_any_layout_gives_its_files_events(model, corpus):
    found = model.detect(corpus / "test/audio").dropna()
    path = corpus / "test/audio" / found.filename.iloc[0]
    expected = model.detect(path)[["onset", "offset", "event_label"]]
    samples, rate = soundfile.read(path)
    for array, own_rate in [
        (samples, rate),
        ((samples * 32768).astype(np.int16), rate),
        (np.stack([samples, samples]), rate),
        (soxr.resample(np.stack([samples, samples], axis=1), rate, 44100), 44100),
    ]:
        pd.testing.assert_frame_equal(model.detect(array, own_rate)[expected.columns], expected, atol=0.07)


@pytest.mark.parametrize(
    ("array", "rate", "message"),
    [(np.zeros(9), None, "sample_rate"), (np.full(9, np.nan), 8000, "NaN"), (np.zeros(0), 8000, "no audio")],
)
def test_a_bad_array_is_refused(model, array, rate, message):
    with pytest.raises(seqsed.InputError, match=message):
        model.detect(array, rate)


def test_a_dataframe_keeps_labels_as_they_are(tmp_path):
    frame = pd.DataFrame(
        {"filename": ["a.wav", "b.wav"], "event_sequence": [["NA", "001", "Chirp, tweet"], []]}
    )
    seqsed.write_labels(frame, tmp_path / "order.csv")
    assert seqsed.read_labels(tmp_path / "order.csv").to_dict("list") == frame.to_dict("list")


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    model.export(path := tmp_path_factory.mktemp("export") / "model.onnx")
    return path


def test_an_exported_graph_is_valid_and_names_its_classes(model, exported):
    onnx.checker.check_model(graph := onnx.load(exported))
    assert json.loads({entry.key: entry.value for entry in graph.metadata_props}["classes"]) == model.classes
    assert b"site-packages" not in exported.read_bytes()


def test_onnxruntime_agrees_with_torch(model, corpus, exported, monkeypatch):
    onnxruntime = pytest.importorskip("onnxruntime", reason="ONNX Runtime has no build for this Python")
    session = onnxruntime.InferenceSession(exported)
    # The graph reads any input whole.
    monkeypatch.setattr(model._model.network, "longest_whole", 1000)
    clips = [
        soundfile.read(path, dtype="float32")[0] for path in sorted((corpus / "test/audio").iterdir())[:6]
    ]
    for samples in (clips[0], clips[1][:9001], np.concatenate(clips)):
        (scores,) = session.run(None, {"waveform": samples[None]})
        np.testing.assert_allclose(scores[0], model.frame_scores(samples, 16000), atol=2e-3)


def test_scoring_needs_no_torch(corpus):
    code = "import sys, seqsed; seqsed.evaluate(*sys.argv[1:]); print('torch' in sys.modules)"
    labels = corpus / "test/strong.tsv"
    assert subprocess.check_output([sys.executable, "-c", code, labels, labels], text=True) == "False\n"
