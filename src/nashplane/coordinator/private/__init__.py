"""Play against holders who answer with noise: find a scale, play the game, refine the plane."""
