"""The largest schema that is accepted."""

#: With every category counted.
MAX_COLUMNS = 1_000_000
#: For one text column, over all sites.
MAX_CATEGORIES = 1_000
