import importlib.util
import warnings

import numpy as np
import pytest

from sedcore.base.clock import Clock
from sedcore.base.errors import InputError
from sedcore.labels.table import ClipLabels, Event
from sedcore.metrics.psds import import_psds, psds, score_files, score_table

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("sed_scores_eval"), reason="needs the psds extra"
)
REFERENCE = {
    "deep/a.wav": ClipLabels.timed([Event(10, 15, "NA"), Event(15, 20, "NA"), Event(40, 50, "=b")]),
    "empty.wav": ClipLabels.timed([]),
}


def scored(folder, first, second, false_alarm=0.0):
    """Two clips of 72 s, in which one false alarm is 25 an hour."""
    scores = {name: np.zeros((721, 3)) for name in REFERENCE}
    scores["deep/a.wav"][first, 0] = scores["deep/a.wav"][second, 1] = 0.8
    scores["empty.wav"][100:120, :2] = false_alarm
    for name, path in score_files(folder, REFERENCE).items():
        path.write_bytes(score_table(scores[name], ["NA", "=b", "never true"], Clock(10, 1), 72.0))
    with warnings.catch_warnings(action="ignore"):
        return list(psds(REFERENCE, folder).values())


def test_worked_examples(tmp_path):
    exact = slice(100, 200), slice(400, 500)
    assert scored(tmp_path, *exact) == pytest.approx([1, 1])
    assert scored(tmp_path, *exact, false_alarm=0.9) == pytest.approx([0.75, 0.75])
    assert scored(tmp_path, slice(100, 130), slice(400, 430)) == pytest.approx([0, 1])


def test_the_library_reads_our_folder(tmp_path):
    scored(tmp_path, slice(100, 200), slice(400, 500))
    assert set(import_psds().io.read_sed_scores(tmp_path)) == {"deep%2Fa", "empty"}
    (tmp_path / "empty.tsv").unlink()
    with pytest.raises(InputError, match=r"empty\.tsv: no such file"):
        psds(REFERENCE, tmp_path)
