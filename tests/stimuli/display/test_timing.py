import numpy as np
import pytest
from support.display import BeatingRig, Rig

from stimuli.display.scene import Scene
from stimuli.display.timing import Refresh, dropped_frames, measure_refresh


@pytest.mark.parametrize("rate", [59.94, 72, 144, 360])
def test_the_refresh_rate_is_measured(rate):
    assert measure_refresh(Rig(refresh_hz=rate), Scene(1)) == Refresh(pytest.approx(rate), True)


def test_a_display_that_is_merely_slow_is_not_taken_for_synchronised():
    class Slow(Rig):
        def flip(self, scene):
            self.time += 1 / 60
            return self.time

    assert not measure_refresh(Slow(), Scene(1)).synchronised


@pytest.mark.parametrize(
    ("periods", "count"), [([1, 1.2, 0.9], 0), ([1, 4, 1], 3), ([2, 0.1, 1], 2)]
)
def test_frames_are_counted_rather_than_intervals(periods, count):
    assert dropped_frames(np.cumsum([0, *periods]) / 144, 144) == count


@pytest.mark.parametrize("drawing_s", [0.001, 0.006, 0.011])
@pytest.mark.parametrize("queue", range(5))
def test_a_queue_is_counted_and_variable_refresh_is_caught(queue, drawing_s):
    fixed = measure_refresh(BeatingRig(queue=queue, drawing_s=drawing_s), Scene(1))
    assert fixed == Refresh(pytest.approx(60, rel=1e-3), True, queue)
    assert measure_refresh(BeatingRig(None, queue, True, drawing_s), Scene(1)).variable
