"""Scenes made from RGB-D frames with poses. `build` has the steps in their order."""
