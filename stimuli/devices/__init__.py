"""Keys and sound."""
