"""Reading data files into tables, with the metadata that each file declares, and writing tables."""
