# /aisle/run_end: the run is over, and every process of the graph exits. In lockstep, meta.turn_id is the last turn.

Meta meta
string instance   # The sender, as in its heartbeat.
string error      # Empty if the run completed; otherwise why it was aborted.
