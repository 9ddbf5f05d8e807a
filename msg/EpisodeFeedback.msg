# episode_feedback: twice a simulated second, and whenever the phase changes.

Meta meta
string goal_id
float64 t      # Simulated seconds since the goal.
string phase   # The policy's latest policy_phase.
uint32 dialogue_corrections   # In T4: how often the person has corrected the request.
