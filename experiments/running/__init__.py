"""One runner, one schedule of tracks and one presenter, for every task and any observer."""
