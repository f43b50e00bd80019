"""Reports: one HTML file, with its tables and figures beside it."""
