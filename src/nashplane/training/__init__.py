"""The one training path: check a plan, reserve, play every pair, and keep what was paid for."""
