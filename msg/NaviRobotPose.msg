# A pose in Navi's axes, which are not ROS's: +X right, +Y up and -Z forward at zero yaw.
# /aisle/navi/odom and /tf have the same pose in ROS's axes.

float64 x          # m
float64 y          # m
float64 z          # m
float64 roll       # rad, positive lowers the right side
float64 pitch      # rad, positive raises the nose
float64 yaw        # rad, positive turns left
float64 timestamp  # Unix seconds
