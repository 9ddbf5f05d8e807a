"""A brain that explores: each actor steers for open space that it has seldom been in.

Start `aisle navi serve --scene FILE`, then run this with the same --actors.
"""

import argparse
import sys
from collections import Counter

import numpy as np

from aisle.errors import AisleError
from aisle.navi import DistanceMatrix
from aisle.navi.client import Client
from aisle.navi.geometry import ray_directions, to_world
from aisle.navi.sockets import Endpoints

MAX_DISTANCE = 30.0  # Metres at depth 1. The wire does not say.
RADIUS = 0.3  # Metres that the actor keeps from things.
TURNS = np.linspace(-np.pi, np.pi, 32, endpoint=False)  # The headings that it weighs, left being positive.


class Explorer:
    """One actor's policy. `visits` counts its steps in each square metre."""

    def __init__(self) -> None:
        self.visits = Counter[tuple[float, ...]]()

    def act(self, seen: DistanceMatrix) -> list[float]:
        """The command (forward, up, right, yaw) that answers `seen`."""
        pose = seen.robot_pose
        self.visits[pose.x // 1, pose.z // 1] += 1
        points = ray_directions(seen.matrix_shape) * seen.depth[0, ..., None] * MAX_DISTANCE
        x, _, z = points[np.abs(points[..., 1]) < RADIUS].T
        sin, cos = np.sin(TURNS)[:, None], np.cos(TURNS)[:, None]
        along, across = -x * sin - z * cos, x * cos - z * sin
        free = np.where((along > 0) & (np.abs(across) < RADIUS), along, 4.0).min(axis=1, initial=4.0)

        goals = to_world(np.outer(free - RADIUS, (1, 0, 0)), pose.yaw + TURNS) + np.array([pose.x, 0, pose.z])
        familiarity = np.log1p([self.visits[goal[0] // 1, goal[2] // 1] for goal in goals])
        turn = TURNS[np.argmax(free - 0.7 * familiarity - 0.8 * np.abs(TURNS) - 10 * (free < 0.7))]
        speed = np.clip(free[len(TURNS) // 2] - 0.5, 0, 0.5) * max(0, np.cos(turn))
        return [speed, 0, 0, np.clip(3 * turn, -1, 1)]


def main() -> None:
    """Explore, and say how far each actor got."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actors", type=int, default=1)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--rep-port", type=int, default=5560)
    args = parser.parse_args()

    explorers = [Explorer() for _ in range(args.actors)]
    with Client(Endpoints(rep_port=args.rep_port), timeout=30, policy_id="explorer") as client:
        reply = client.step(np.zeros((args.actors, 4)))
        for _ in range(args.steps - 1):
            reply = client.step([one.act(seen) for one, seen in zip(explorers, reply.observations, strict=True)])
    for explorer, result in zip(explorers, reply.results, strict=True):
        print(f"actor {result.env_id}: visited {len(explorer.visits)} m², return {result.episode_return:.1f}")


if __name__ == "__main__":
    try:
        main()
    except AisleError as error:
        sys.exit(str(error))
