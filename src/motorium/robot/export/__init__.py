"""Writing given bodies and drives into a robot's URDF or MJCF text."""
