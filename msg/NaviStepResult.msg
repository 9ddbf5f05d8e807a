# What one step earned one actor: Navi's step_result_v2, on /aisle/navi/step_result.

int64 step_id           # that of the request
int64 env_id
int64 episode_id
bool done               # the episode reached an end of its own
bool truncated          # it ran out of steps; the next request ignores its action and starts a new episode
float64 reward
float64 episode_return  # the sum of the episode's rewards so far
float64 timestamp       # Unix seconds
