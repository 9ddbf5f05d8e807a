# A gripper target, at most 30 Hz. Publish on gripper_cmd; the guard passes what is safe to gripper_cmd_safe.
# From the first of these until the next reset, the fingers ignore joint_cmd.

Meta meta
float32[] data  # One value: 0 opens, 1 closes.
