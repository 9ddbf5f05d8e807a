# A request for one step of several actors: Navi's step_request_v2, on /aisle/navi/batch_step_request and in
# NaviBatchStep. The result comes on /aisle/navi/batch_step_result.

NaviAction[] actions  # one for each actor that is to step
int64 step_id
float64 timestamp     # Unix seconds
string origin         # Leave empty. A bridge names itself here in its record of a call, and nothing steps on a record.
