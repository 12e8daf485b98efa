"""Feature maps, which give the game curved boundaries."""
