"""One session runner for every task, and for a person or a simulated observer."""
