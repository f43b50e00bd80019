"""Trenti, Barraza & Eckstein (2010): observers of the four-patch learning task."""
