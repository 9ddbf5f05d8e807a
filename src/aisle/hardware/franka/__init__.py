"""The Franka Panda and FR3, over the Franka Control Interface."""
