"""What the device `gaze` needs of PsychoPy's ioHub and its eye-tracker plugins."""
