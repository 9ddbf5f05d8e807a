# reset_refused: the scene was not touched, so the requester must not begin an episode.

Meta meta
string request_id
uint32 seed         # The request's seed and mode, or zero if it did not carry both.
uint32 mode
float64 t_reset_ms  # Always 0.
string error        # The cause and the remedy.
uint32[] data       # Always [0].
