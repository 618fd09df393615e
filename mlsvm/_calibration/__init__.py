"""Learn probabilities from the scores of held-out rows."""
