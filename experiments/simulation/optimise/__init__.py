"""`psilab plan`: searches for the candidate stimuli that reach a study's aim soonest."""
