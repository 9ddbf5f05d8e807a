# arm_owner: the guard gave the arm to another source of commands.

Meta meta
string source   # "graph" or "reset" (the behavioural reset); or, which makes the run non-attesting, "action" (ROS's
                # trajectory and gripper actions) or "outside" (any other publisher, such as `aisle teleop`).
