# Franka Emika Panda with the Franka Hand. Radians, metres, seconds, newtons.
# Position, speed, acceleration and torque limits are the maker's, for the Panda.
name: franka
model: {package: genesis, file: assets/xml/franka_emika_panda/panda.xml}

arm:
  - {name: joint1, min: -2.8973, max: 2.8973, home: 0.0,     speed: 2.175, accel: 15.0, effort: 87, kp: 4500, kv: 200}
  - {name: joint2, min: -1.7628, max: 1.7628, home: -0.7854, speed: 2.175, accel: 7.5,  effort: 87, kp: 4500, kv: 200}
  - {name: joint3, min: -2.8973, max: 2.8973, home: 0.0,     speed: 2.175, accel: 10.0, effort: 87, kp: 3500, kv: 155}
  - {name: joint4, min: -3.0718, max: -0.0698, home: -2.3562, speed: 2.175, accel: 12.5, effort: 87, kp: 3500, kv: 155}
  - {name: joint5, min: -2.8973, max: 2.8973, home: 0.0,     speed: 2.61,  accel: 15.0, effort: 12, kp: 2000, kv: 90}
  - {name: joint6, min: -0.0175, max: 3.7525, home: 1.5708,  speed: 2.61,  accel: 20.0, effort: 12, kp: 2000, kv: 90}
  - {name: joint7, min: -2.8973, max: 2.8973, home: 0.7854,  speed: 2.61,  accel: 20.0, effort: 12, kp: 2000, kv: 90}

# A finger's home is open; gripper_cmd 1 drives it to the other end of its range.
fingers:
  - {name: finger_joint1, min: 0.0, max: 0.04, home: 0.04, speed: 0.05, accel: 1.0, effort: 20, kp: 1000, kv: 40}
  - {name: finger_joint2, min: 0.0, max: 0.04, home: 0.04, speed: 0.05, accel: 1.0, effort: 20, kp: 1000, kv: 40}

hand:
  link: hand
  tool: {position: [0, 0, 0.1034]}  # Between the finger pads: z points out of the hand, and the fingers move along y.
  opening: 0.08
  palm: {above_tool: 0.037, size: [0.045, 0.205]}  # What must clear the boxes beside a grasp.
  lean_deg: 12  # Towards the base at a grasp, which keeps the wrist clear of the board above.

workspace: {min: [-0.30, -0.80, 0.01], max: [0.80, 0.80, 0.95]}  # Of the tool point, in the base frame.

# In the hand's frame: ahead of the palm, tilted 20 degrees towards the fingers.
wrist_camera:
  width: 320
  height: 240
  fov_deg: 70
  pose: {position: [0.06, 0, 0.045], rpy_deg: [-20, 0, 90]}
