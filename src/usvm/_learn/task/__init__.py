"""A task's rows: collecting them, grouping their duplicates, and splitting them."""
