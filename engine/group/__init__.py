"""What several subjects say together: contrasts, the hierarchy, and model selection."""
