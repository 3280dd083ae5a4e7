"""Held-out decisions, and the scores and probabilities that are functions of them."""
