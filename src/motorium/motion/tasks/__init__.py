"""What a posture should achieve, each with a tolerance in its own units."""
