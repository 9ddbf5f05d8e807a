# restock_view, 100 Hz during a behavioural reset, when the contract's observations are silent.
# Only the reset routine and the recorder may read it.

Meta meta
uint32 seed        # The reset's.
float32[] joints   # As in joint_state.
float32[] poses    # As in oracle_state.
