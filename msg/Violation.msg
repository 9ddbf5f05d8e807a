# violation: the guard did not pass a command as it was.

Meta meta
string topic    # Where the command came in, such as "joint_cmd" or "gripper_cmd".
string kind     # Clamped: "position", "speed", "workspace". Not followed: "length", "not_finite", "busy".
string detail   # What was wrong, for people.
