# A movement command: Navi's action_v2, on /aisle/navi/action. An asynchronous simulator takes one step for each.
#
# Velocities have three numbers for each of env_ids. They are fractions of full scale, from -1 to 1.

int32[] env_ids
float32[] linear_velocity        # forward, up, right; full scale is 5, 2 and 3 m/s by default
uint32[] linear_velocity_shape   # the array's shape on the Navi wire; empty means (len(env_ids), 3)
float32[] angular_velocity       # roll, pitch, yaw; positive yaw turns left, and its full scale is 3 rad/s
uint32[] angular_velocity_shape  # as above
string policy_id
int64 step_id
float64 timestamp                # Unix seconds
