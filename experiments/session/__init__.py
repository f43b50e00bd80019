"""One subject at one session: its set-up, its order of trials and its record, with no display."""
