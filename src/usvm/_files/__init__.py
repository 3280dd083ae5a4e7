"""From the bytes of data files to tables with a role for each column, and back."""
