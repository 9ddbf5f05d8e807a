"""Robots as data: profiles, kinematics, and the rule that turns commands into drive targets."""
