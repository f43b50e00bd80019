"""All that needs a display: its checks, the frame loop, and the screens between trials."""
