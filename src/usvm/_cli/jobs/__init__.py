"""What each command does, and the steps that they share."""
