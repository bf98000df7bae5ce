"""Public data sets: their layouts, and where to get them."""
