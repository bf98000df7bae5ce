import json
import warnings

import pytest
from conftest import invoke
from hypothesis import given
from hypothesis import strategies as st

from sedcore.base.errors import InputError
from sedcore.labels.table import ClipLabels, Event, LabelKind
from sedcore.metrics.counts import ScoringSettings
from sedcore.metrics.evaluate import evaluate, paired, tally
from sedcore.metrics.scores import summarise

with warnings.catch_warnings(action="ignore"):
    import sed_eval


def clip(*events):
    return ClipLabels.timed(Event(*event) for event in events)


def clips(min_size=0):
    # Onsets bunch on both sides of 256 s, where a long file is cut.
    onsets = st.one_of(st.integers(0, 60), st.integers(2530, 2590))
    event = st.builds(
        lambda at, n, c: (at / 10, (at + n) / 10, c), onsets, st.integers(1, 30), st.sampled_from("abc")
    )
    return st.lists(event, min_size=min_size, max_size=30).map(lambda events: clip(*events))


@given(clips(min_size=1), clips(min_size=1))
def test_scores_equal_a_plain_sed_eval_run(reference, estimate):
    scores = evaluate({"f": reference}, {"f": estimate})
    for measure, scorer in [
        ("segment", sed_eval.sound_event.SegmentBasedMetrics(list("abc"), 1.0)),
        (
            "event",
            sed_eval.sound_event.EventBasedMetrics(list("abc"), t_collar=0.2, percentage_of_length=0.2),
        ),
    ]:
        scorer.evaluate(
            *(
                [{"onset": e.onset, "offset": e.offset, "event_label": e.label} for e in labels.events]
                for labels in (reference, estimate)
            )
        )
        expected = scorer.overall_f_measure() | scorer.overall_error_rate()
        expected["f"] = expected.pop("f_measure")
        assert {name: scores[measure]["micro"][name] for name in expected} == pytest.approx(expected)
        for label in set(reference.labels):
            expected_rate = scorer.class_wise_error_rate(label)["error_rate"]
            assert scores[measure]["classes"][label]["error_rate"] == pytest.approx(expected_rate)


@given(clips(), clips(), clips(), clips())
def test_shards_add_up_and_nothing_is_nan(a, b, c, d):
    estimate = {"x": c, "y": d}
    first, second = (tally(part, estimate, ScoringSettings()).counts for part in ({"x": a}, {"y": b}))
    first.update(second)
    whole = evaluate({"x": a, "y": b}, estimate)
    assert json.dumps(summarise(first), allow_nan=False) == json.dumps(whole)


@pytest.mark.parametrize(
    ("reference", "estimate", "expected"),
    [
        (
            "dcase2018/eval.csv",
            "dcase2018/eval_results_baseline.csv",
            (0.584374, 0.857126, 0.047480, 0.109472),
        ),
        (
            "dcase2019/dcase2019t4_gt.csv",
            "dcase2019/baseline_0.5.csv",
            (0.624573, 0.575842, 0.238576, 0.216665),
        ),
    ],
)
def test_the_dcase_baselines_get_their_known_scores(real_data, reference, estimate, expected):
    result = invoke(
        "evaluate", *(real_data / "annotations" / name for name in (reference, estimate)), "--json"
    )
    segment, event = (json.loads(result.stdout)[measure] for measure in ("segment", "event"))
    found = segment["micro"]["f"], segment["micro"]["error_rate"], event["micro"]["f"], event["macro"]["f"]
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_worked_example():
    reference = {"a": clip((0, 2, "dog"), (4, 6, "none"), (8, 9, "cat")), "empty": clip()}
    estimate = {"a": clip((0, 2, "cat"), (4, 6, "none")), "empty": clip((1, 2, "dog"))}
    scores = summarise(tally(reference, estimate, ScoringSettings(), {"a": 10, "empty": 10}).counts)
    assert scores["segment"]["micro"] == pytest.approx(
        {
            "f": 0.4,
            "precision": 0.4,
            "recall": 0.4,
            "error_rate": 0.8,
            "reference": 5,
            "estimated": 5,
            "correct": 2,
        }
        | {"deletion_rate": 0.2, "insertion_rate": 0.2, "substitution_rate": 0.4}
    )
    assert scores["segment"]["macro"]["f"] == pytest.approx(1 / 3)
    assert scores["segment"]["macro"]["error_rate_sd"] == pytest.approx(1.5**0.5)
    assert scores["tagging"]["micro"]["f"] == pytest.approx(2 / 3)
    assert scores["sequence"] == {"token_error_rate": 1.0}
    assert scores["activity"]["frame_accuracy"] == pytest.approx(0.9)
    assert scores["confusion"] == {"": {"dog": 1}, "cat": {"": 1}, "dog": {"cat": 1}, "none": {"none": 1}}


def test_a_sequence_reference_gets_the_scores_that_need_no_times():
    reference = {"a": ClipLabels(LabelKind.SEQUENCE, tokens=("dog", "cat"))}
    scores = evaluate(reference, {"a": clip((0, 1, "dog"))})
    assert set(scores) == {"files", "tagging", "sequence"} and scores["sequence"]["token_error_rate"] == 0.5


def test_detections_in_unlisted_files_are_never_dropped_silently():
    reference, estimate = {"a": clip((0, 1, "dog"))}, {"a": clip((0, 1, "dog")), "b": clip((0, 1, "dog"))}
    with pytest.raises(InputError, match="'b' is not in the reference"):
        evaluate(reference, estimate)
    assert evaluate(*paired(reference, estimate, "empty"))["event"]["micro"]["precision"] == 0.5
    assert evaluate(*paired(reference, estimate, "ignore"))["event"]["micro"]["precision"] == 1
