"""What one subject's trials say: fits, evidence, thresholds, and the check of their answers."""
