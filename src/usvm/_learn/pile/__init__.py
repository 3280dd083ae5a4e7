"""Learning from the pile of unlabelled rows. docs/methods/pile.md describes the method."""
