"""Tasks, scenes, inverse kinematics and planning."""
