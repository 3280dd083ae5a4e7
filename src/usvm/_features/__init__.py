"""From tables, text and images to rows of numbers."""
