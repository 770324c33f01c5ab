"""The step that sets an image upright."""
