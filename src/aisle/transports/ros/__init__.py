"""ROS 2. Only this package and launch/ import rclpy."""
