"""`seqsed check-gpu`. The CPU stands in for a card, and its 16-bit types for that card's faults."""

import pytest
import torch
from conftest import SET_TINY, invoke

from sedcore.base.devices import PRECISION
from sedcore.training import device_check, loop
from seqsed.operations import check_gpu


def rows(printed):
    header, _, *lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines())
    return {line[1]: dict(zip(header, line, strict=True)) for line in lines}


def test_a_sound_precision_agrees_and_a_wrong_or_failing_one_is_named(monkeypatch):
    def faulty_precision(_device):
        if PRECISION.get() is torch.float16:
            raise RuntimeError("no kernel image is available\nCompile with more flags")
        return torch.enable_grad() if torch.is_grad_enabled() else torch.no_grad()

    def faulty_scores(model, logits, sound=device_check.Model.frame_scores):
        return sound(model, logits) * (0.5 if PRECISION.get() is torch.bfloat16 else 1)

    monkeypatch.setattr(check_gpu, "precisions", lambda _: [torch.float16, torch.bfloat16, torch.float32])
    monkeypatch.setattr(check_gpu, "EPOCH_STEPS", 30)
    monkeypatch.setattr(device_check, "TIMED_STEPS", 2)
    monkeypatch.setattr(loop, "mixed_precision", faulty_precision)
    monkeypatch.setattr(device_check.Model, "frame_scores", faulty_scores)
    brief = [change for change in SET_TINY if "epoch" not in change]
    found = rows(invoke("check-gpu", "--device=cpu", "--recipes=auto", *brief, status=1).stdout)
    assert {precision: row["Result"] for precision, row in found.items()} == {
        "float16": "no kernel image is available",
        "bfloat16": "the CPU gives other frame scores",
        "float32": "agrees",
    }
    assert found["float32"]["Score gap"] == "0.000" and float(found["float32"]["Step"].split()[0]) > 0


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"loss": (float("nan"), 1)}, "loss"),
        ({"loss": (1.2, 1)}, "loss"),
        ({"segment_f": (0.7, 0.8)}, "events"),
    ],
)
def test_each_measure_can_fail_alone(change, fault):
    sound = device_check.Comparison((1.02, 1), (0.79, 0.8), 0.02, (1, 3))
    assert not sound.faults and sound._replace(**change).faults == [f"the CPU gives other {fault}"]


def test_a_missing_card_is_named():
    assert "--device cuda:99: torch sees" in invoke("check-gpu", "--device=cuda:99", status=2).stderr


@pytest.mark.gpu
def test_every_recipe_agrees_on_a_gpu():
    assert "| auto | float16 |" in invoke("check-gpu").stdout
