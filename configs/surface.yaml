# yaml-language-server: $schema=study.schema.json
#
# How faint can a drifting pattern be, and its direction still be seen? The contrast threshold is
# mapped over temporal frequency and eccentricity, with no model of its shape.

study: surface

stimuli:
  contrast: {from: 0.002, to: 0.9, steps: 37, log: true}
  temporal_frequency: {from: 1, to: 20, steps: 11, log: true, unit: Hz}
  eccentricity: {from: 2, to: 12, steps: 6, unit: deg}
values: {spatial_frequency: 1}
easy: {contrast: 0.5, temporal_frequency: [4, 8]}

trial:
  vary: {side: [-1, 1], direction: [90, 270]} # either side, so that the eyes stay in the middle
  phases:
    - {seconds: 0.5}
    - seconds: 0.3
      fixation: false # which tells the subject when, even if nothing else is seen
      show:
        - gabor:
            x_deg: side * eccentricity
            size_deg: 3
            frequency_c_deg: spatial_frequency
            speed_deg_s: temporal_frequency / spatial_frequency
            orientation_deg: direction
            contrast: contrast
            ramp_s: 0.05
  answers: {up: 90, down: 270}
  correct: answer == direction
  feedback: practice

tracks:
  field: {rule: surface, along: contrast, guess: 0.5, level: 0.75, stop: {trials: 200}}
sessions:
  main: {tracks: [field], practice_trials: 8, warm_up_trials: 2, catch: {every: 20}}

background_cd_m2: 50
breaks: {every_trials: 100}
text:
  instructions: |
    Keep your eyes on the dot in the middle.

    When it blinks, faint stripes appear to its left or right.
    Press ↑ if they move up, and ↓ if they move down. If you saw none, guess.

    Press {go_on} to start.

simulation:
  rehearsal: # simulated subjects are most sensitive at 6 Hz, and near the fixation dot
    observer: weibull
    parameters:
      threshold: 0.01 * 2 ** (eccentricity / 5 + (log2(temporal_frequency / 6) / 2) ** 2)
      slope: 3
      guess: 0.5
      lapse: 0.01
    spread: {threshold: 0.25}
