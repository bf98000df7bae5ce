"""Giving each GPU to one local worker. Otherwise every worker opens the first, and keeps memory on it."""

import os
from collections.abc import Sequence

import distributed

from seqsed.tasks.remote import GPU


def visible_cards() -> list[str]:
    """Counting them does not start CUDA."""
    import torch

    from sedcore.base.devices import physical_card

    return [physical_card(index) for index in range(torch.cuda.device_count())]


class CardOwners(distributed.WorkerPlugin):
    """Local workers are numbered from 0. The first ones get `cards`, and do so again if they restart."""

    def __init__(self, cards: Sequence[str]) -> None:
        self.cards = dict(enumerate(cards))

    async def setup(self, worker: distributed.Worker) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = self.cards.get(worker.name, "")
        if worker.name in self.cards:
            await worker.set_resources(**{GPU: 1})


def share_out_cards(client: distributed.Client, device: str) -> bool:
    """Returns whether there are any."""
    (cards,) = client.run(visible_cards, workers=list(client.nthreads())[:1]).values()
    if cards:
        # `cuda:1` keeps its meaning only for a worker that sees them all.
        client.register_plugin(CardOwners([",".join(cards)] if ":" in device else cards))
    return bool(cards)
