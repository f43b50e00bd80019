"""What the subject sees, hears and touches. PsychoPy is imported only when a window opens.

A *screen* is the surface that the subject looks at, and `Screen` is its geometry. A *display* is a
screen with its keyboard, mouse and clock, and a *scene* is what it shows during one refresh.
"""
