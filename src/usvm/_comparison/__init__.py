"""`compare`, and its result, which can show itself."""
