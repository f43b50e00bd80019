"""What the subject sees, hears and touches. PsychoPy is imported only when a window opens."""
