"""Norms, dual norms and duality mappings."""
