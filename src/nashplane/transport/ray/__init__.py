"""Ray: players as actors, and one holder's rows split over actors."""
