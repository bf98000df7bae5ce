import pytest

from sedcore.base.clock import Clock

CLOCK = Clock(16_000, 160).strided(4)


def test_a_frame_lasts_from_half_a_hop_before_its_centre_to_half_a_hop_after():
    assert CLOCK.span(10, 12, 5) == pytest.approx((0.38, 0.46))
    assert [CLOCK.position(seconds) for seconds in CLOCK.span(10, 12, 5)] == pytest.approx([10, 12])


def test_the_first_and_last_frames_reach_the_ends_of_the_clip():
    assert CLOCK.frame_count(1.03) == 26 and CLOCK.span(0, 26, 1.03) == (0, 1.03)
