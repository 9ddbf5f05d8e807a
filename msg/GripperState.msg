# gripper_state, 100 Hz.

Meta meta
float32[] data  # One value: 0 is open, 1 is closed.
