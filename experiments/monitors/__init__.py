"""Monitor files, and the calibration that makes them."""
