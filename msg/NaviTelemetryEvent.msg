# Numbers for logs and dashboards: Navi's telemetry_event_v2, on /aisle/navi/telemetry_event. Anyone may publish one.

string event_type       # "environment.step", say, or "error: " and the cause when a step failed
int64 episode_id
int64 env_id
int64 step_id
float32[] payload       # in C order
uint32[] payload_shape  # empty means one dimension
float64 timestamp       # Unix seconds
string origin           # Leave empty. A bridge names itself here, so as not to send back what it brought.
