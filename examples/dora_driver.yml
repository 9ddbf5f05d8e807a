# dora run examples/dora_driver.yml
nodes:
  - id: sim
    path: aisle
    args: dora node --policy none
    env: {AISLE_PERCEPTION: L0}
    inputs:
      reset: {source: driver/reset, queue_policy: backpressure}
      joint_cmd: driver/joint_cmd
    outputs: [joint_state, reset_done, reset_refused]

  - id: driver
    path: dora_driver.py
    inputs:
      joint_state: sim/joint_state
      reset_done: {source: sim/reset_done, queue_policy: backpressure}
      reset_refused: {source: sim/reset_refused, queue_policy: backpressure}
    outputs: [reset, joint_cmd]
