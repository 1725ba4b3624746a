"""Contexts that the robot switches between: telling them apart, and finding how many there are."""
