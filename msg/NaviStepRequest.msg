# A request for one step of one actor: Navi's step_request_v2, on /aisle/navi/step_request and in NaviStep.
# The result comes on /aisle/navi/step_result, and the observation on /aisle/navi/distance_matrix.

NaviAction action
int64 step_id
float64 timestamp  # Unix seconds
string origin      # Leave empty. A bridge names itself here in its record of a call, and nothing steps on a record.
