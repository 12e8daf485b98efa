"""A holder: its set, and the policy under which it answers."""
