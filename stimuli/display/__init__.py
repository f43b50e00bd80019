"""Frames as data, and the window that shows them on time."""
