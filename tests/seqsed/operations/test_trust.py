"""The verdict, thresholds, partial labels and fine-tuning, as a user meets them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import TINY, invoke

import seqsed
from sedcore.models.card import read_card
from seqsed.cli.output import print_verdict

BRIEF = ["training.epochs=2", "training.epoch_steps=50"]


def segment_f(corpus, model, classes):
    scores = seqsed.evaluate(corpus / "test/strong.tsv", model.detect(corpus / "test/audio"))["segment"][
        "classes"
    ]
    return np.mean([scores[label]["f"] for label in classes])


def test_the_page_gives_each_classs_verdict_and_plays_its_examples(tiny_model, browser, capsys):
    verdict, page, errors = seqsed.load(tiny_model).verdict, browser.new_page(), []
    page.on("pageerror", errors.append)
    page.goto((tiny_model / "report.html").as_uri())
    assert page.locator(".standing").all_inner_texts() == list(verdict.standing) and "usable" in list(
        verdict.standing
    )
    assert "nothing here vouches for onsets and offsets" in page.inner_text("main")
    for section in page.locator(".verdict").all():
        section.locator(".example").first.click()
        section.locator(".playing").wait_for()
    assert page.locator(".curve polyline").count() == 4 and not errors
    print_verdict(read_card(tiny_model))
    printed = capsys.readouterr().out
    assert all(evidence in printed for evidence in verdict.evidence)


def test_a_users_own_page_in_a_model_folder_is_kept(tiny_model, corpus, tmp_path):
    out = shutil.copytree(tiny_model.parent, tmp_path / "copy") / "model"
    (out / "report.html").write_text("my notes")
    seqsed.train(
        corpus / "train/audio",
        corpus / "train/sequence.tsv",
        out,
        changes=[*TINY, "decoder.length_weight=0.9"],
    )
    assert (out / "report.html").read_text() == "my notes"


def test_thresholds_by_class_and_for_a_precision(tiny_model, corpus, tmp_path):
    model, audio = seqsed.load(tiny_model), corpus / "test/audio"
    found, first = model.detect(audio).dropna(), model.classes[0]
    invoke(
        "detect",
        tiny_model,
        audio,
        "--out",
        tmp_path / "some.tsv",
        "--min-confidence=0.6",
        f"--min-confidence={first}=1",
    )
    expected = found[(found.confidence >= 0.6) & (found.event_label != first)]
    assert len(seqsed.read_labels(tmp_path / "some.tsv").dropna()) == len(expected) > 0
    with pytest.warns(UserWarning, match=rf"Left out, .* precision of 0.999: .*{model.classes[1]}"):
        kept = model.detect(audio, precision=0.999, min_confidence={first: 0}).dropna()
    pd.testing.assert_frame_equal(
        kept.reset_index(drop=True), found[found.event_label == first].reset_index(drop=True)
    )
    with pytest.raises(seqsed.InputError, match="'owl' is none of the classes"):
        model.detect(audio, min_confidence={"owl": 0.5})


def test_each_point_of_the_curve_is_the_score_at_that_confidence(tiny_model, corpus, tmp_path):
    reference, found = corpus / "test/strong.tsv", tmp_path / "found.tsv"
    invoke("detect", tiny_model, corpus / "test/audio", "--out", found)
    points = json.loads(invoke("evaluate", reference, found, "--thresholds", "--json").stdout)["thresholds"]
    for point in points[::6]:
        assert (
            point["segment"]
            == seqsed.evaluate(reference, found, min_confidence=point["threshold"])["segment"]
        )
    assert points[0]["segment"]["micro"]["recall"] > points[-1]["segment"]["micro"]["recall"]
    assert "segment precision" in invoke("evaluate", reference, found, "--thresholds", "--by-class").stdout
    assert "needs a confidence" in invoke("evaluate", reference, reference, "--thresholds", status=2).stderr


def test_a_released_model_says_how_to_get_a_precision_and_can_be_trained_further(workspace):
    assert (
        "train it again"
        in invoke("detect", "model", "audio", "--out=x.tsv", "--precision=0.9", status=2).stderr
    )
    before = seqsed.load("model").detect("audio")
    after = seqsed.train(
        "audio",
        before,
        "tuned",
        from_model="registry",
        changes=["training.epochs=1", "training.epoch_steps=5"],
    )
    assert seqsed.evaluate(before, after.detect("audio"))["segment"]["micro"]["f"] > 0.8
    for options, message in [
        ({"out": "model", "overwrite": True}, "is one of the inputs"),
        ({"out": "new", "changes": ["features.bands=40"]}, "fixes the features"),
        ({"out": "new", "recipe": "strong-crnn"}, "need the auto recipe"),
    ]:
        with pytest.raises(seqsed.InputError, match=message):
            seqsed.train("audio", before, from_model="model", **options)


def test_events_in_unchecked_time_are_not_learned_as_background(corpus, tmp_path):
    full = seqsed.read_labels(corpus / "train/strong.tsv")
    events, empty = full.dropna(subset="event_label"), full[full.event_label.isna()]
    confirmed = events.iloc[::3].assign(status="confirmed")
    with pytest.raises(seqsed.InputError, match="no background to learn"):
        seqsed.train(corpus / "train/audio", confirmed, tmp_path / "none")
    # Every clip with events stays in, so that unchecked events far outnumber the confirmed ones.
    others = events[~events.filename.isin(confirmed.filename)].drop_duplicates("filename")
    rows = [confirmed, others.assign(onset=0.0, offset=0.01, status="absent"), empty.assign(status="checked")]
    model = seqsed.train(corpus / "train/audio", pd.concat(rows), tmp_path / "model", changes=TINY)
    scores = seqsed.evaluate(corpus / "test/strong.tsv", model.detect(corpus / "test/audio"))["segment"][
        "micro"
    ]
    assert scores["recall"] > 0.75 and scores["precision"] > 0.7


def test_a_class_is_added_without_forgetting_the_others(corpus, tmp_path):
    labels, audio = seqsed.read_labels(corpus / "train/strong.tsv"), corpus / "train/audio"
    new, *old = sorted(set(labels.event_label.dropna()))
    holds_new = labels.filename.isin(labels.filename[labels.event_label == new])
    base = seqsed.train(audio, labels[~holds_new], tmp_path / "base", changes=TINY)
    # The old classes sound in these clips too, with no label.
    only_new = labels[labels.event_label == new]
    model = seqsed.train(
        audio,
        only_new,
        tmp_path / "model",
        from_model=tmp_path / "base",
        changes=[*BRIEF, "training.learning_rate=0.005"],
    )
    assert model.classes == [new, *old] and set(model.verdict.standing[old]) == {"inherited"}
    assert segment_f(corpus, model, [new]) > 0.7
    assert segment_f(corpus, model, old) > segment_f(corpus, base, old) - 0.05
    with pytest.raises(seqsed.InputError, match=f"the model calls '{old[0].upper()}' '{old[0]}'"):
        seqsed.train(
            audio, only_new.assign(event_label=old[0].upper()), tmp_path / "x", from_model=tmp_path / "base"
        )
