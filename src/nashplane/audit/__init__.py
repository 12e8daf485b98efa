"""Checking a holder's transcript against its own rows."""
