"""How a track chooses its next stimulus."""
