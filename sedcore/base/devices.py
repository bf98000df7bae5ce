"""Where and in what precision networks run."""

import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import cycle
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from sedcore.base.errors import InputError

# Set it to compute in another of the device's `precisions` than its best.
PRECISION: ContextVar[torch.dtype | None] = ContextVar("precision", default=None)


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA when present, and the CPU otherwise."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {name}: torch sees {torch.cuda.device_count()} CUDA devices here")
    return device


@contextmanager
def claimed_device(name: str) -> Iterator[torch.device]:
    """As `pick_device`, but waits for a card that no other training of this user's on this machine holds."""
    device = pick_device(name)
    if device.type == "cpu":
        yield device
        return
    cards = range(torch.cuda.device_count()) if device.index is None else [device.index]
    locks = [Path.home() / ".seqsed" / f"{platform.node()}-gpu-{physical_card(card)}.lock" for card in cards]
    with first_free_slot(locks) as slot:
        yield torch.device("cuda", cards[slot])


def physical_card(index: int) -> str:
    """A worker that is shown one card calls it 0, whichever it is."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[index].strip().replace("/", "-") if visible else str(index)


@contextmanager
def first_free_slot(locks: Sequence[Path]) -> Iterator[int]:
    for slot, path in cycle(enumerate(locks)):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(path).acquire(timeout=0.2)
        except Timeout:
            continue
        with held:
            yield slot
        return


def precisions(device: torch.device) -> list[torch.dtype]:
    """The types that the device has hardware for, the best first. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return [*[torch.bfloat16] * has_bf16, torch.float16, torch.float32]
    return [*[torch.bfloat16] * torch.cpu._is_avx512_bf16_supported(), torch.float32]


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type to compute in, if any."""
    dtype = PRECISION.get() or precisions(device)[0]
    return None if dtype is torch.float32 else dtype


def mixed_precision(device: torch.device) -> torch.autocast:
    dtype = half_precision(device)
    return torch.autocast(device.type, dtype or torch.bfloat16, enabled=dtype is not None)


@contextmanager
def cpu_threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
