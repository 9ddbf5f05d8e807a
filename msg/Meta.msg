# What every aisle message carries. A sender outside the graph sets env_id and may leave the rest at zero.

int64 sim_time_ns   # Simulated time. It never runs backwards, not even at a reset.
int32 env_id        # The environment that this is about: 0 when there is only one.
uint64 seq          # Rises by one with each message on the topic, from 1.
bool in_turn        # True for messages of a lockstep turn. When false, the two fields below are zero.
uint64 turn_epoch   # Rises with each start of the simulator, so that turns of two starts never alias.
uint64 turn_id      # The turn in which this was sent, from 0. One turn is 10 ms.
