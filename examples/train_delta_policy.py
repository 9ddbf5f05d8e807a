"""Train delta_policy.py to imitate the successful episodes of recorded runs.

    aisle run --robot so101 --seeds 100..139 --out runs/demos
    python -m examples.train_delta_policy runs/demos

The same runs give the same weights.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from aisle.runs.dataset import read_episodes
from aisle.turns.plan import load_plan
from examples.delta_policy import HORIZON, PERIOD_S, WEIGHTS, features, glance, network

NOISE_RAD = 0.02  # The joints are jittered and the goal is not, which teaches it to return to the path.


def load(runs, scene):
    """The inputs (steps, features), the offsets to learn (steps, HORIZON, joints), and the joints' names."""
    inputs, offsets, names = [], [], None
    for episode in (x for run in runs for x in read_episodes(run, PERIOD_S, ["rgb_overhead"])):
        sight = episode.status == "success" and glance(
            episode.streams["rgb_overhead"][0].pixels, episode.target_med, scene
        )
        if not sight:
            continue
        names, steps = episode.names, len(episode.times)
        for i, anchor in enumerate(episode.drive_targets):
            inputs.append(features(anchor, sight, episode.times[i]))
            offsets.append(episode.actions[np.minimum(np.arange(i, i + HORIZON), steps - 1)] - anchor)
    if not inputs:
        raise SystemExit("These runs have no successful episode to learn from.")
    return torch.stack(inputs), torch.from_numpy(np.array(offsets)), names


def train(runs, out, updates):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    scene = load_plan().scene
    inputs, offsets, names = load(runs, scene)
    joints = len(names)
    mean, scale = inputs.mean(0), inputs.std(0).clamp(min=0.05)
    model = network(len(mean), joints)
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=updates)
    for _ in range(updates):
        batch = torch.randint(len(inputs), (64,))
        seen, jitter = inputs[batch], NOISE_RAD * torch.randn(len(batch), joints)
        seen[:, :joints] += jitter
        loss = (model((seen - mean) / scale) - (offsets[batch] - jitter[:, None]).flatten(1)).abs().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    out.parent.mkdir(parents=True, exist_ok=True)
    saved = {"weights": model.state_dict(), "mean": mean, "scale": scale, "names": names}
    torch.save(saved, out)
    print(f"Trained on {len(inputs)} steps, to a mean error of {loss.item():.4f}. The weights are in {out}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train the delta policy on recorded runs.")
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    parser.add_argument("--updates", type=int, default=8000)
    train(**vars(parser.parse_args()))
