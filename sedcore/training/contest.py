"""Choosing among several first alignments without times, and refining the best."""

from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter

from sedcore.alignment.agreement import agreement
from sedcore.alignment.aligners import ALIGNERS
from sedcore.alignment.boundaries import labelling_habits, with_habits
from sedcore.alignment.clips import Events, OrderedClip
from sedcore.alignment.starts import Starts
from sedcore.labels.table import LabelKind
from sedcore.models.decoding.alignment import Alignment
from sedcore.training.cross_fitting import Candidate, Setup, is_better
from sedcore.training.examples import Example
from sedcore.training.recipes.schema import AlignStage

# A start that agrees less than this with the timed clips has put the labels on other sounds.
LEAST_TIMED_AGREEMENT = 1 / 3
# A start that can align fewer of the clips does not suit the audio, and would be judged on too few.
LEAST_ALIGNED_SHARE = 0.5

type Guess = Mapping[Example, Events]


def best_candidate(
    setup: Setup, stage: AlignStage, guesses: Mapping[str, Guess], on_round: Callable[[], None]
) -> tuple[str, Candidate, dict[str, float]]:
    """The best start's name, its candidate, and every start's score.

    `guesses` are networks' alignments of all the examples, timed ones too.
    """
    scores: dict[str, float] = {}
    winner, best = "", None
    for name, events in _first_alignments(setup, stage, guesses):
        candidate = Candidate(setup, events)
        candidate.learn()
        candidate.judge()
        scores[name] = candidate.score
        on_round()
        if best is None or is_better(candidate.score, best.score):
            winner, best = name, candidate
    assert best is not None
    return winner, best, scores


def refine(candidate: Candidate, rounds: int, on_round: Callable[[], None]) -> dict[Example, Alignment]:
    """Realign and learn in turn. Once no more held-out labels are found, the best alignment so far stands."""
    judged = []
    for _ in range(rounds - 1):
        before, alignments = candidate.fit, candidate.realign()
        candidate.learn()
        candidate.judge()
        on_round()
        judged.append((candidate.score, alignments))
        if not is_better(candidate.fit, before):
            return max(judged, key=itemgetter(0))[1]
    return candidate.realign()


def _first_alignments(
    setup: Setup, stage: AlignStage, guesses: Mapping[str, Guess]
) -> Iterator[tuple[str, Guess]]:
    """In the order in which they win ties."""
    is_led = "timed" in stage.starts and any(map(len, setup.timed.values()))
    if is_led:
        taught = Candidate(setup, {})
        taught.learn()
        taught.judge()
        taught.realign()
        yield "timed", taught.events
    for name, guess in _unled_alignments(setup, stage, guesses):
        timed = [example for example in setup.timed if example in guess and len(setup.timed[example])]
        ours, theirs = [guess[example] for example in timed], [setup.timed[example] for example in timed]
        if is_led and timed and agreement(zip(ours, theirs, strict=True)) < LEAST_TIMED_AGREEMENT:
            continue
        habits = labelling_habits(ours, theirs, len(setup.classes))
        yield name, {e: with_habits(guess[e], habits) for e in setup.examples if e in guess}


def _unled_alignments(
    setup: Setup, stage: AlignStage, guesses: Mapping[str, Guess]
) -> Iterator[tuple[str, Guess]]:
    """The starts that read no times. They align the timed clips too, which shows how a labeller differs."""
    yield from guesses.items()
    ordered = [example for example in setup.examples if example.labels.kind is LabelKind.SEQUENCE]
    if 2 * len(ordered) < len(setup.examples) or not any(example.labels.labels for example in ordered):
        return
    ordered += setup.timed
    numbers = {label: index for index, label in enumerate(setup.classes)}
    clips = [
        OrderedClip.of(e.features, setup.network.stride, [numbers[c] for c in e.labels.labels])
        for e in ordered
    ]
    starts = Starts(clips, len(numbers))
    labelled = sum(len(clip.labels) > 0 for clip in clips)
    for name in filter(ALIGNERS.__contains__, stage.starts):
        guess = starts.align(name)
        if sum(len(events) > 0 for events in guess.values()) >= LEAST_ALIGNED_SHARE * labelled:
            yield name, {ordered[index]: events for index, events in guess.items()}
