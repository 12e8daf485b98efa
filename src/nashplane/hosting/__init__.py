"""From files, sets and addresses to players: the one place that knows every side."""
