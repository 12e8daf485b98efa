"""The schema: what a table's columns are, and how two tables line up."""
