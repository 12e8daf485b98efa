"""Training on the ramp loss: the objective, its descents, their starts and the result."""
