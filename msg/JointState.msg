# Joint positions, 100 Hz: measured on joint_state, and the drive targets really applied on joint_targets.

Meta meta
string[] names  # The arm's joints from the base outwards, then the gripper's.
float32[] data  # One for each name: radians, or metres for a sliding finger.
