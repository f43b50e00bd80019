"""`psilab rig`: tests a lab computer, with no subject."""
