"""A real robot as a Camera: movers only send and stop, and measurements decide the rest."""
