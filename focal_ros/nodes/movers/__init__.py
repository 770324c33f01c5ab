"""Ways to move a robot's camera."""
