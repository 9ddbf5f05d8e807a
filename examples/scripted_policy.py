"""Put the named medicine in the tray, from the boxes' poses (rung L0), on either robot, with or without a dialogue.

    aisle run --policy examples.scripted_policy:Scripted --seeds 0..9

All that it knows comes through `prepare` and `predict`. Grasps and smooth motion come from aisle's planning library.
"""

import numpy as np

from aisle.expert.motion import trajectory
from aisle.expert.route import Planner
from aisle.policy import PolicyWait, Say, sample_for_state

SETTLE_ROWS = 10


class Scripted:
    streams = ("request", "sensing", "poses")

    def prepare(self, contract):
        self.control, self.robot, self.scene = contract.control, contract.plan.robot, contract.plan.scene
        self.planner = Planner(contract.plan)

    def reset(self):
        self.script = self.deliver()

    def predict(self, streams, state):
        self.request = streams["request"].payload
        self.boxes = streams["poses"].payload.data.reshape(-1, 7).astype(float)
        self.at = np.array(sample_for_state(streams["sensing"], state)["joint_state"]["position_targets"])
        return next(self.script, None)

    def deliver(self):
        """One answer for each call of `predict`."""
        while not self.request.confirmed:
            heard = self.request
            yield Say("confirm", heard.med)
            while self.request == heard:
                yield PolicyWait("listening")
        if self.request.dialogue:
            yield Say("ack", self.request.med)
        route = self.planner.to_tray(self.boxes, self.scene.sizes, self.scene.names.index(self.request.med))
        if route is None:
            return  # No grasp is safe, and it does not guess.
        opened = self.robot.hand.preshape
        yield self.move(route.reach, opened)
        yield self.move([], 1.0)
        yield self.move(route.carry, 1.0)
        yield self.move([], opened)
        yield self.move(route.leave, opened)

    def move(self, waypoints, closure):
        """Take the arm through `waypoints` while the fingers go to `closure` at their top speed, then rest."""
        arm = len(self.robot.arm)
        path = trajectory(self.robot, [self.at, *waypoints])[:, :arm] if waypoints else self.at[None, :arm]
        travel = self.robot.finger_positions(closure) - self.at[arm:]
        stride = self.robot.values("speed")[arm:] * self.control.period_s
        steps = np.arange(1, max(len(path), np.ceil(abs(travel) / stride).max()) + SETTLE_ROWS + 1, dtype=int)
        fingers = self.at[arm:] + np.clip(travel, -steps[:, None] * stride, steps[:, None] * stride)
        rows = np.hstack([path[np.minimum(steps, len(path)) - 1], fingers])
        return self.control.targets(np.clip(rows, self.robot.values("min"), self.robot.values("max")))
