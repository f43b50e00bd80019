"""What the subject sees and touches. Only `window` and `shader` import PsychoPy or pyglet."""
