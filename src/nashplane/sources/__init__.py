"""A holder's data, from a file or a set, seen in whichever columns a request names."""
