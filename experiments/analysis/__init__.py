"""Results from records and from other people's tables."""
