"""A stand-in robot that lags, overshoots, sticks, jitters, freezes and lies."""
