"""Learning where events are from labels without times.

Each step works out how likely each class is in each frame, given the clip's labels, and trains the
network towards that. Plain CTC would settle on one spike an event. Here the network's own priors are
divided out, and the clip's energy votes for foreground, so that the likely frames cover the events.
"""

import math
from collections.abc import Sequence
from functools import cache, partial
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sedcore.base.devices import mixed_precision
from sedcore.features.activity import cluster_energy
from sedcore.labels.chain import chain_of
from sedcore.labels.table import LabelKind
from sedcore.models.decoding.durations import unknown_durations
from sedcore.models.decoding.semi_markov import state_scores
from sedcore.models.networks.base import Network
from sedcore.models.networks.frame_net import Heads
from sedcore.training.batches import padded_features
from sedcore.training.examples import Example
from sedcore.training.losses.base import Batch, WholeClipObjective, frames_inside
from sedcore.training.losses.ctc import token_targets
from sedcore.training.losses.frames import presence_loss, shares_of
from sedcore.training.losses.long_clips import LONG_SECONDS, likely_classes, membership, pieces_of
from sedcore.training.losses.settings import AlignmentLossSettings
from sedcore.training.targets import event_rows, frame_targets

PRIOR_RATE = 0.02
SMALLEST_PRIOR = 1e-4
TAG_SMOOTHING_FRAMES = 7
TAG_ROUNDS = 5
# Each tag gets at least this part of an equal share of the clip's foreground.
LEAST_TAG_SHARE = 0.4
EXCLUDED = -1e4


class AlignmentLoss(WholeClipObjective[AlignmentLossSettings]):
    mean_targets: Tensor
    log_priors: Tensor

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        count = len(self.classes)
        self._vote = cache(self._energy_vote)
        self._pieces = cache(lambda example: pieces_of(example, self.stride, self.clock.frame_seconds))
        self._piece_targets: dict[Example, np.ndarray] = {}
        # Running means of each class's share of a frame, then of `polyphony`.
        self.register_buffer("mean_targets", torch.tensor([0.5 / count] * count + [0.25]))
        self.register_buffer("log_priors", torch.zeros(self.settings.layout.width(count)))

    def learned_for_decoder(self) -> dict[str, Tensor]:
        durations = torch.from_numpy(unknown_durations(len(self.classes)))
        return {"log_priors": self.log_priors, "durations": durations}

    def _energy_vote(self, example: Example) -> Tensor:
        floor_rows = self._pieces(example)[0].frames if self._is_long(example) else None
        lean = cluster_energy(example.features, self.stride, floor_rows)
        return torch.from_numpy(self.settings.vote_weight * np.tanh(lean))

    def _is_long(self, example: Example) -> bool:
        is_ordered = example.labels.kind in (LabelKind.SEQUENCE, LabelKind.BOUNDARIES)
        return is_ordered and example.frames / self.stride * self.clock.frame_seconds > LONG_SECONDS

    def prepare(self, network: Network, examples: Sequence[Example]) -> None:
        super().prepare(network, examples)
        # Not as an attribute of its own, or the network would be saved with the objective too.
        self._networks = [network]

    def short_examples(self, examples: Sequence[Example]) -> Sequence[Example]:
        short = [example for example in examples if not self._is_long(example)]
        for example in filter(self._is_long, examples):
            pieces = self._pieces(example)
            likely = likely_classes(example, self.numbers, partial(self._long_scores, example))
            if likely is not None:
                ends = np.cumsum([piece.frames // self.stride for piece in pieces[:-1]], dtype=int)
                self._piece_targets.update(zip(pieces, np.split(likely, ends), strict=True))
            short += pieces
        return short

    @torch.no_grad()
    def _long_scores(self, example: Example, members: Tensor) -> Tensor:
        (network,), outputs = self._networks, []
        device = self.log_priors.device
        network.eval()
        for group in batched(self._pieces(example), self.training_settings.batch_size):
            with mixed_precision(device):
                outputs.append(network(padded_features(group).to(device).float()).logits.float())
        network.train(self.training)
        frames = (math.ceil(piece.frames / self.stride) for piece in self._pieces(example))
        rows = (row for batch in outputs for row in batch)
        logits = torch.cat([row[:count] for row, count in zip(rows, frames, strict=True)])
        scores = state_scores(logits[None], self.log_priors)
        return _scores_of_sets(scores, members[None].to(device), self._vote(example).to(device))[0]

    def batch(self, group: Sequence[Example]) -> Batch:
        features = padded_features(group)
        frames = math.ceil(features.shape[1] / self.stride)
        kinds = [example.labels.kind for example in group]
        # A clip's states are the different sets of classes in its chain. Token 0 is the background.
        chains = [chain_of(example.labels).steps for example in group]
        states = [list(dict.fromkeys(steps)) for steps in chains]
        members = np.zeros((len(group), max(1, *map(len, states)), len(self.numbers)), np.float32)
        for sets, own in zip(members, states, strict=True):
            sets[: len(own)] = membership(own, self.numbers)
        tokens = [
            [] if kind is LabelKind.TIMED else [own.index(step) + 1 for step in steps]
            for kind, steps, own in zip(kinds, chains, states, strict=True)
        ]
        votes = [self._vote(example) for example in group]
        targets = token_targets(tokens) | {
            "members": torch.from_numpy(members),
            "frames": torch.tensor([len(vote) for vote in votes]),
            "votes": torch.stack([functional.pad(vote, (0, frames - len(vote))) for vote in votes]),
        }
        if LabelKind.TAGS in kinds:
            targets["is_tagged"] = torch.tensor([kind is LabelKind.TAGS for kind in kinds])
        if LabelKind.TIMED in kinds:
            rows = [event_rows(example.labels, self.numbers, self.clock) for example in group]
            timed = np.stack([frame_targets(events, frames, len(self.numbers))[:, :-2] for events in rows])
            for row, example in zip(timed, group, strict=True):
                if (likely := self._piece_targets.get(example)) is not None:
                    row[: len(likely)] = likely
            targets["timed"] = torch.from_numpy(timed)
        return Batch(features, targets)

    def loss(self, network: Network, batch: Batch) -> Tensor:
        features = self.augmented(batch.features)
        logits = network(features).logits.float()
        with torch.autocast(logits.device.type, enabled=False):
            inside = frames_inside(logits, batch.targets["frames"])
            scores = state_scores(logits.detach(), self.log_priors)
            shares, polyphony = self._likely_frames(scores, batch.targets, inside)
            if self.training:
                self._update_priors(Heads.of(logits.detach()[inside]))
            return presence_loss(Heads.of(logits), shares, polyphony)[inside].mean()

    def _likely_frames(
        self, scores: Heads, targets: dict[str, Tensor], inside: Tensor
    ) -> tuple[Tensor, Tensor]:
        members = targets["members"]
        sizes = members.sum(-1).unsqueeze(1)
        states = _scores_of_sets(scores, members, targets["votes"])
        likely = chain_posteriors(states, targets["tokens"], targets["token_counts"], targets["frames"])
        if "is_tagged" in targets:
            in_any_order = tag_posteriors(torch.where(inside.unsqueeze(-1), states, 0), sizes > 0, inside)
            likely = torch.where(targets["is_tagged"][:, None, None], in_any_order, likely)
        shares, polyphony = likely / sizes.clamp(min=1) @ members, (likely * (sizes > 1)).sum(-1)
        if "timed" in targets:
            timed_shares, timed_polyphony = shares_of(targets["timed"])
            shares, polyphony = shares + timed_shares, polyphony + timed_polyphony
        return shares, polyphony

    def _update_priors(self, heads: Heads) -> None:
        active = heads.active.sigmoid().unsqueeze(-1)
        now = active * torch.cat(
            [heads.class_logits.softmax(-1), heads.polyphony.sigmoid().unsqueeze(-1)], dim=-1
        )
        means = self.mean_targets.lerp_(now.mean(0), PRIOR_RATE)
        total = means[:-1].sum()
        odds = torch.stack([total, means[-1] / total]).logit(SMALLEST_PRIOR)
        priors = torch.cat([(means[:-1] / total).clamp(min=SMALLEST_PRIOR).log(), odds])
        self.log_priors[:-2] = self.settings.prior_weight * priors


def _scores_of_sets(scores: Heads, members: Tensor, votes: Tensor) -> Tensor:
    """Shape (clips, frames, sets), for the sets of classes in `members`, shape (clips, sets, classes)."""
    sizes = members.sum(-1).unsqueeze(1)
    states = scores.class_logits @ members.mT + (scores.active + votes).unsqueeze(-1)
    return torch.where(sizes > 0, states + (sizes > 1) * scores.polyphony.unsqueeze(-1), EXCLUDED)


def chain_posteriors(states: Tensor, tokens: Tensor, token_counts: Tensor, frames: Tensor) -> Tensor:
    """Each state's probability in each frame, over all paths through `tokens`.

    `states`, shape (clips, frames, states), holds log-odds against background. CTC's gradient is the
    softmax less these posteriors, so torch's own loss does the forward-backward pass.
    """
    with torch.enable_grad():
        scores = functional.pad(states, (1, 0)).double().requires_grad_()
        normalised = scores.log_softmax(-1)
        loss = functional.ctc_loss(normalised.transpose(0, 1), tokens, frames, token_counts, reduction="sum")
        (gradient,) = torch.autograd.grad(loss, scores)
    return (normalised.detach().exp() - gradient)[..., 1:].clamp(0, 1).float()


def tag_posteriors(states: Tensor, is_tag: Tensor, inside: Tensor) -> Tensor:
    """As `chain_posteriors`, where the states may come in any order but each must get some frames."""
    window = TAG_SMOOTHING_FRAMES
    # Whether anything sounds is a matter of one frame. What it is, its neighbours help to say.
    active = states.logsumexp(-1, keepdim=True)
    weighted = (states - active).clamp(min=-20) * active.sigmoid()
    class_logits = functional.avg_pool1d(weighted.mT, window, 1, window // 2).mT * math.sqrt(window)
    class_logits = torch.where(is_tag, class_logits, EXCLUDED)
    active = active.sigmoid() * inside.unsqueeze(-1)
    least = LEAST_TAG_SHARE * active.sum(1, keepdim=True) / is_tag.sum(-1, keepdim=True).clamp(min=1)
    for _ in range(TAG_ROUNDS):
        given = (active * class_logits.softmax(-1)).sum(1, keepdim=True)
        class_logits = class_logits + is_tag * (least / given.clamp(min=1e-6)).clamp(min=1).log()
    return active * class_logits.softmax(-1) * is_tag
