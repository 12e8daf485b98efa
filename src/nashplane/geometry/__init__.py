"""Nearest points and proximal steps for finite bundles of points."""
