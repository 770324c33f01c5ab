"""The simulated camera and its mount."""
