"""`seqsed review`, in a real browser, and its table of decisions."""

import httpx
import pytest
from conftest import eventually, invoke, press, served
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from scipy.stats import binomtest

from sedcore.labels.coverage import known_time
from sedcore.labels.read import read_labels
from sedcore.labels.table import ClipLabels, Event
from seqsed.storage.review_project import Decision, Detection, Review, wilson_interval

HOSTILE = "<img src=x>"
FOUND = {
    name: ClipLabels.timed(
        Event(at, at + 0.5, label, at / 50) for at in range(20) for label in ("fox", "owl")
    )
    for name in ("a.wav", "b.wav")
}
DECISIONS = st.sampled_from(
    [
        *(Decision(status=s) for s in (None, "confirmed", "absent", "unsure")),
        Decision(status="absent", label="=jay"),
    ]
)


@given(st.lists(st.tuples(st.sampled_from(list(FOUND)), st.integers(0, 2), DECISIONS), max_size=8))
def test_any_decisions_read_back_and_leave_unreviewed_time_unknown(tmp_path_factory, steps):
    review, made = (
        Review(FOUND, path := tmp_path_factory.mktemp("review") / "labels.csv", dict.fromkeys(FOUND)),
        {},
    )
    for name, at, decision in steps:
        detection = Detection(name, at, at + 0.5, "owl")
        assert review.decide(detection, made.get(detection, Decision()), decision)
        made[detection] = decision
    again = Review(FOUND, path, dict.fromkeys(FOUND))
    assert {detection: again.decision(detection) for detection in made} == made
    assert (
        again.statuses() == review.statuses() == {key: own.status for key, own in made.items() if own.status}
    )
    assert not any(known_time(own, "owl").share_of(5, 99) for own in again.file.table.values())


def test_precision_counts_only_the_random_sample(tmp_path):
    review = Review(FOUND, tmp_path / "labels.tsv", dict.fromkeys(FOUND))
    for order, count, status in [
        ("sample", 6, "confirmed"),
        ("sample", 2, "absent"),
        ("unsure", 10, "absent"),
    ]:
        for detection in review.upcoming(order, "owl", count):
            review.decide(detection, Decision(), Decision(status=status))
    _, owl = review.tallies()
    assert (owl.reviewed, owl.right) == (18, 6) and 8 <= owl.sampled <= 10
    assert wilson_interval(6, 8) == pytest.approx(binomtest(6, 8).proportion_ci(method="wilson"), abs=1e-3)


def test_a_fully_labelled_recording_stays_so_and_keeps_its_notes(tmp_path):
    rows = "filename,onset,offset,event_label,status,note\na.wav,7,8,jay,,far\n"
    (path := tmp_path / "labels.csv").write_text(rows)
    Review(FOUND, path, dict.fromkeys(FOUND)).decide(
        Detection("a.wav", 1, 1.5, "owl"), Decision(), Decision(status="absent")
    )
    labels = read_labels(path)["a.wav"]
    assert labels.events == (Event(7, 8, "jay"),) and known_time(labels, "fox").share_of(0, 60) == 1
    assert ",jay,confirmed,far" in path.read_text()


def test_a_table_that_is_not_for_decisions_is_refused(workspace):
    (workspace / "own.tsv").write_bytes((workspace / "inbox.tsv").read_bytes())
    for labels, message in [("inbox.tsv", "is one of the inputs"), ("own.tsv", "event_label, status")]:
        assert (
            message
            in invoke("review", "audio", "--detections=inbox.tsv", f"--labels={labels}", status=2).stderr
        )


def test_a_review_survives_slips_and_trains_again(workspace, opened):
    labels, detections = workspace / "decided.tsv", read_labels(workspace / "inbox.tsv")
    keys = [Detection(name, *event[:3]) for name, own in sorted(detections.items()) for event in own.events]
    options = [
        "audio",
        "--detections=inbox.tsv",
        f"--labels={labels}",
        "--from=model",
        "--set=training.epochs=1",
    ]
    options += ["--set=training.epoch_steps=3", "--set=must_learn=false"]

    def decided(*words):
        def now():
            review = Review(detections, labels, dict.fromkeys(detections))
            return [own.label or own.status for own in map(review.decision, keys)]

        return eventually(lambda: now() == [*words, *[None] * (len(keys) - len(words))], 20, 0.05)

    def at(page, index):
        page.wait_for_function(
            "key => String(JSON.parse(decodeURIComponent(location.hash.slice(1)) || 0)) === String(key)",
            arg=list(keys[index]),
        )
        expect(page.locator("main")).to_have_attribute("aria-busy", "false")

    with served("review", *options) as (address, server):
        page = opened(address)
        page.select_option("#order", "time")
        at(page, 0)
        # The second key comes before the next detection is on screen.
        page.evaluate(
            "for (key of 'yn') document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: 1}))"
        )
        at(page, 1)
        assert decided("confirmed")
        press(page, "y")
        at(page, 2)
        press(page, "Backspace")
        at(page, 1)
        assert decided("confirmed")
        press(page, f"/{HOSTILE}")
        at(page, 2)
        page.reload()
        at(page, 2)
        at(other := opened(page.url), 2)
        press(other, "n")
        assert decided("confirmed", HOSTILE, "absent")
        press(page, "y")
        expect(page.locator("#aside")).to_contain_text("was rejected in another tab")
        at(page, 3)
        assert not page.locator("img[src=x]").count()
        assert (
            httpx.post(f"{address}api/train", headers={"origin": "https://seqsed.example"}).status_code == 403
        )
        server.kill()
        press(page, "u")
        expect(page.locator("#saved")).to_contain_text("Not saved yet")
    with served("review", *options, f"--port={httpx.URL(address).port}"):
        assert decided("confirmed", HOSTILE, "absent", "unsure")
        at(page, 4)
        expect(page.locator("#message")).to_be_empty()
        press(page, "Shift+T")
        expect(page.locator("#changes")).to_contain_text(keys[0].label, timeout=120_000)
        press(page, "Shift+M")
        expect(page.locator("#comparison")).to_be_hidden()
        assert HOSTILE in (workspace / "decided-model/card.json").read_text()
