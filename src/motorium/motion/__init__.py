"""Tasks, collision, inverse kinematics and planning."""
