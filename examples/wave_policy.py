"""The smallest policy: it turns the first joint out and back. It suits any robot, simulated or real.

    aisle run --policy examples.wave_policy:Wave

It fetches nothing, so the episode's verdict is `never_grasped`.
"""

import math

from aisle.policy import sample_for_state


class Wave:
    streams = ("sensing",)

    def prepare(self, contract):
        self.control = contract.control

    def predict(self, streams, state):
        if state.previous:  # This episode has had its wave.
            return None
        first, *others = sample_for_state(streams["sensing"], state)["joint_state"]["position_targets"]
        swing = [0.15 * (1 - math.cos(2 * math.pi * i / 200)) for i in range(1, 201)]  # Radians, over two seconds.
        return self.control.targets([first + angle, *others] for angle in swing)
