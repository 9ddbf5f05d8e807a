# /aisle/turn/<node>: the node has finished turn meta.turn_id. The simulator's watermark opens that turn.
# docs/lockstep.md has the protocol.

Meta meta
string[] topics   # The topics that the node published on in this turn, such as "joint_cmd".
uint32[] counts   # How many messages on each.
int32[] resets    # From the simulator: the environments whose reset_done is in this turn.
bool last         # The node asks that no further turn be opened.
