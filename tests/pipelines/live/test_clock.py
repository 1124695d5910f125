import pytest

from beamscribe.pipelines.live.clock import Clock


def run(*stretches, is_file=False):
    """Return a clock after stretches of (seconds of input, share of them spent waiting, share spent working)."""
    now = [0.0]
    clock = Clock(is_file, lambda: now[0])
    for seconds, waiting, working in stretches:
        for _ in range(10 * seconds):
            now[0] += waiting / 10
            with clock.working(0.1):
                now[0] += working / 10
    return clock


@pytest.mark.parametrize(
    ("stretches", "is_ahead", "is_live"),
    [
        ([(10, 0, 0.3)], True, False),
        ([(10, 0.7, 0.3)], False, True),
        ([(10, 0, 1.2)], False, False),
        ([(10, 0, 0.3), (15, 0.7, 0.3)], False, True),
    ],
    ids=["a file", "a microphone", "a machine that is too slow", "a microphone after a backlog"],
)
def test_a_microphone_is_told_from_a_file(caplog, stretches, is_ahead, is_live):
    clock = run(*stretches)
    assert (clock.is_ahead, clock.is_live) == (is_ahead, is_live)
    assert not caplog.messages


def test_falling_behind_is_reported_once_but_not_for_a_file(caplog):
    run((100, 0, 1.5), is_file=True)
    assert not caplog.messages
    run((100, 0, 1.5))
    (message,) = caplog.messages
    assert "cannot keep up: the stream has fallen 10 s behind" in message
