# What actors see in every direction: Navi's distance_matrix_v2, on /aisle/navi/distance_matrix.
#
# depth, delta_depth, semantic and valid_mask are (len(env_ids), Az, El) in C order. Azimuth bin 0 is forward and the
# bins go round to the right. Elevation runs from straight up to straight down, both included.

int64 episode_id
int32[] env_ids
int64[2] matrix_shape    # Az, El
float32[] depth          # range over the sensor's reach (30 m by default); 1 for a miss
float32[] delta_depth    # the change of depth in the last step; 0 at the start of an episode
int32[] semantic         # one of the classes below
uint8[] valid_mask       # 1 for a hit, 0 for a miss
float32[] overhead       # a BGR minimap in C order, from 0 to 1
uint32[] overhead_shape  # H, W, 3
NaviRobotPose robot_pose
int64 step_id
float64 timestamp        # Unix seconds

int32 AIR=0
int32 FLOOR=1
int32 WALL=2
int32 CEILING=3
int32 FURNITURE=4
int32 OBJECT=5
int32 STRUCTURE=6
int32 VEGETATION=7
int32 WATER=8
int32 HAZARD=9
int32 TARGET=10
