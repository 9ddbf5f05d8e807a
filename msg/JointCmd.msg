# Position targets, at most 100 Hz. Publish on joint_cmd; the guard passes what is safe to joint_cmd_safe.
# A target holds until the next. Once a gripper_cmd has arrived, the finger values are ignored until the next reset.

Meta meta
float32[] data  # Every joint, in joint_state's order: radians, or metres for a sliding finger.
