"""Whether a recording holds the frequency bands that a model needs."""

from collections.abc import Sequence

from sedcore.audio.read import ToMono
from sedcore.labels.table import ClipLabels
from sedcore.models.card import ModelCard
from sedcore.models.drift import BAND_GROUPS, DetectionResult

# Audio may lack the top of a model's range, as 44.1 kHz does for 48 kHz.
NEEDED_SHARE = 0.85
# A group of bands this far under the three below it has been filtered out. Real sound falls more gently.
CLIFF_DB, CLIFF_GROUPS = 35.0, 3
# A group's level varies this much between files only if some have it and some do not.
MIXED_SPREAD_DB = 15.0


def vetted(result: DetectionResult, audio: ToMono, card: ModelCard) -> DetectionResult:
    """`result`, with a warning if the audio, which has been read to its end, cannot give a whole result."""
    if audio.is_constant:
        warning = f"{audio.source}: holds no sound, only a constant level, as from a dead microphone"
        return result._replace(found=ClipLabels.timed([]), warning=warning)
    features, needed = card.recipe.features, _groups_in_training(card)
    # The last group that the training audio had may have been only partly there.
    top_hz = features.band_hz(1 if needed == BAND_GROUPS else (needed - 1) / BAND_GROUPS)
    if audio.native_rate / 2 < NEEDED_SHARE * top_hz:
        cause = f"at {audio.native_rate / 1000:g} kHz it holds nothing over {audio.native_rate / 2000:g} kHz"
    elif card.profile and (held := _groups_held(result.spectrum, card.profile.means[1:], needed)) < needed:
        cause = f"it holds nothing over about {features.band_hz((held + 1) / BAND_GROUPS) / 1000:.1f} kHz"
    else:
        return result
    return result._replace(
        warning=f"part of {audio.source}: it lacks bands that the model needs, "
        f"up to {top_hz / 1000:.1f} kHz; {cause}"
    )


def _fall(levels: Sequence[float], group: int) -> float:
    return max(levels[max(0, group - CLIFF_GROUPS) : group]) - levels[group]


def _groups_in_training(card: ModelCard) -> int:
    """How many groups of bands, from the lowest, all the training audio had."""
    if not card.profile:
        return BAND_GROUPS
    levels, spreads = card.profile.means[1:], card.profile.spreads[1:]
    if spreads[-1] > MIXED_SPREAD_DB:
        # Spreads are against a file's mean level, so even the groups that all files have get some.
        return next(group for group in range(1, BAND_GROUPS) if spreads[group] >= spreads[-1] / 2)
    return next((group for group in range(1, BAND_GROUPS) if _fall(levels, group) > CLIFF_DB), BAND_GROUPS)


def _groups_held(levels: Sequence[float], training: Sequence[float], needed: int) -> int:
    """For audio that was resampled upwards. Codecs may cut the top group, so it takes two to count."""
    change = [own - usual for own, usual in zip(levels, training, strict=True)][:needed]
    for group in range(1, needed - 1):
        below = change[group - 1]
        if below - change[group] > CLIFF_DB / 2 and below - max(change[group + 1 :]) > CLIFF_DB:
            return group
    return needed
