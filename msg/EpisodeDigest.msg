# episode_digest: sent with each result. Two episodes with one digest moved alike, bit for bit.

Meta meta
string goal_id
string digest   # SHA-256, in hex, of joint_state, joint_targets and oracle_state from the reset to the verdict.
