"""What the subject sees and touches. Only window, keyboard and shader import PsychoPy."""
