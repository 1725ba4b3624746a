"""What the robot carries or suffers: one of several contexts, or a payload to be weighed."""
