"""What is learnt from the rows that nobody has looked at. docs/methods/pile.md has the method."""
