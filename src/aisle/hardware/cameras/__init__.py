"""Real cameras: capture, calibration, and the node that publishes them."""
