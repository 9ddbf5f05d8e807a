# reset: start the scene afresh. The answer, in the next turn, is one reset_done or one reset_refused.

Meta meta
string request_id  # Repeated in the answer.
uint32[] data      # The seed, then the mode: 0 teleports, 1 is behavioural.
