"""The clock, on made-up times."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpulife.viewer.clock import FRAME_SECONDS, Clock, Pace


def batches(clock, seconds, generation_seconds, frame_seconds, now=0.0):
    sizes, end = [], now + seconds
    while (now := now + clock.seconds_to_wait(now) + 1e-9) < end:
        sizes.append(generations := clock.due(now))
        clock.stepped(generations, now, now := now + generations * generation_seconds, frame_seconds)
        now += frame_seconds
    return sizes


@given(st.sampled_from([0.15, 0.05, 0.01, 0.001]), st.sampled_from([0, 0.004, 0.03, 0.4]))
def test_the_pace_is_kept_whatever_a_frame_takes(interval, frame_seconds):
    clock = Clock(interval, 32, 0)
    generations = sum(batches(clock, 60, 1e-5, frame_seconds))
    assert generations == pytest.approx(60 / interval, rel=0.03 if frame_seconds > 0.1 else 0.003)


def test_a_quick_pace_steps_once_a_frame_and_reads_true():
    clock = Clock(0.001, 32, 0)
    assert len(batches(clock, 10, 1e-6, 0.001)) < 11 / FRAME_SECONDS
    assert clock.meter.rate == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize(("generation_seconds", "expected"), [(7.7e-5, 184), (0.004, 8), (0.1, 4), (0.3, 1)])
def test_full_speed_fills_a_frame_with_whole_passes_or_waits_a_moment_for_one(generation_seconds, expected):
    assert set(batches(Clock(0, 8, 0), 2, generation_seconds, 0.0005)[-5:]) == {expected}


def test_slow_frames_leave_most_of_the_time_for_stepping():
    assert sum(batches(Clock(0, 1, 0), 60, 0.001, 0.1)) > 0.6 * 60 / 0.001


def test_a_long_hold_up_is_not_made_up_in_a_rush():
    assert sum(batches(Clock(0.1, 1, 0), 1, 1e-5, 0, now=3600)) <= 21


def test_slower_is_slower_than_what_was_achieved_and_faster_ends_by_giving_up_frames():
    clock = Clock(0, 1, 0)
    batches(clock, 2, 0.04, 0)
    clock.slower(2)
    assert clock.pace == Pace(0.05)
    clock.slower(2)
    assert clock.pace == Pace(0.1)
    for _ in range(20):
        clock.faster(2)
    assert set(batches(clock, 9, 0.04, 0, now=2)[-3:]) <= {44, 45}
    for _ in range(2):
        clock.slower(11)
    assert clock.pace == Pace(0)


def test_where_a_universe_leaps_faster_goes_on_doubling_the_step_and_slower_comes_back():
    clock = Clock(0, 8, 0, leaps=True)
    sizes = batches(clock, 1, 1e-5, 0)
    assert all(size.bit_count() == 1 for size in sizes) and sizes[-1] == 1024
    for power in range(11, 200):
        clock.faster(2)
        assert (clock.due(3), str(clock.pace)) == (1 << power, f"2^{power} a frame")
    for _ in range(11, 200):
        clock.slower(3)
    assert clock.pace == Pace(0)
