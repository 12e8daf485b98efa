"""The demo: generated data, two player processes, and the comparisons that it prints."""
