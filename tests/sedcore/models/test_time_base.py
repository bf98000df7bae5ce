"""Frames keep their place in time through stores, windows and decoding."""

import numpy as np
import pytest
import torch

from sedcore.audio.survey import Clip
from sedcore.features.settings import LogMelSettings
from sedcore.models.decoding.spans import Decoded, Span
from sedcore.models.model import Model
from sedcore.models.networks.base import FrameOutput, Network
from sedcore.models.networks.inference import frame_outputs
from sedcore.training.recipes.load import load_recipe


class Copying(Network):
    def __init__(self, settings):
        super().__init__(settings)
        self.gain = torch.nn.Parameter(torch.ones(1))

    def forward(self, features):
        return FrameOutput(*2 * [self.gain * features[:, :: self.stride]])


@pytest.mark.parametrize("rows", [801, 1152, 7003])
def test_windows_join_with_no_frame_lost_or_repeated(rows):
    numbered = torch.arange(float(rows))[None, :, None]
    output = frame_outputs(Copying(load_recipe("auto").network), numbered, precise=True)
    assert output.logits.flatten().tolist() == list(range(0, rows, 4))


def test_an_event_lasts_from_the_start_of_its_first_frame_to_the_end_of_its_last(released):
    # Frames are 64 ms, and frame 0 is centred on the first sample.
    labels = Model.load(released / "model").labels(Decoded([Span(10, 20, 1, 1), Span(150, 157, 0, 1)]), 10)
    assert [event[:3] for event in labels.events] == [(0.608, 1.248, "bell"), (9.568, 10, "alarm")]


def test_a_part_reads_its_own_rows_of_its_file():
    part = Clip("a.wav#t=3.2", None, 1.6, 16_000, "digest", start=3.2)
    rows = LogMelSettings(hop_ms=32).rows_of(part, {"digest": np.arange(1000)})
    assert rows.tolist() == list(range(100, 151))
