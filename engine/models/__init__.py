"""What a study states: stimuli, parameters, and the functions that predict responses."""
