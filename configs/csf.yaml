# yaml-language-server: $schema=study.schema.json
#
# The whole contrast sensitivity function in a hundred trials. Each trial takes the frequency and
# contrast that tell most about a log-parabola, and shows them in one of four places.

study: csf

stimuli:
  frequency: {from: 0.5, to: 8, steps: 9, log: true, unit: c/deg}
  contrast: {from: 0.002, to: 0.9, steps: 28, log: true}
easy:
  frequency: [1, 2]
  contrast: 0.5

parameters:
  peak: {from: 10, to: 400, steps: 21, log: true} # the greatest sensitivity
  peak_frequency: {from: 0.5, to: 6, steps: 17, log: true, unit: c/deg}
  bandwidth: {from: 1.5, to: 6, steps: 10, log: true, unit: octaves} # full width at half height
models:
  parabola:
    formula: >-
      weibull(contrast, 2 ** ((2 * log2(frequency / peak_frequency) / bandwidth) ** 2) / peak,
      slope=3, lapse=0.02, guess=0.25)

trial:
  vary: {angle: [0, 90, 180, 270]}
  phases:
    - {seconds: 0.4}
    - seconds: 0.3
      fixation: false # which tells the subject when, even if nothing else is seen
      show:
        - gabor:
            x_deg: 4 * cos(radians(angle))
            y_deg: 4 * sin(radians(angle))
            size_deg: 5
            frequency_c_deg: frequency
            contrast: contrast
            ramp_s: 0.05
  answers: {right: 0, up: 90, left: 180, down: 270}
  correct: answer == angle
  feedback: practice

tracks:
  psi: {rule: psi, stop: {trials: 100}}
sessions:
  main: {tracks: [psi], practice_trials: 8, warm_up_trials: 2, catch: {every: 10}}

background_cd_m2: 50
text:
  instructions: |
    Keep your eyes on the dot in the middle.

    When it blinks, faint stripes appear above, below, left or right of it.
    Press the arrow key for their place. If you saw nothing, guess.

    Press {go_on} to start.

analysis:
  labels: # for figures and findings
    frequency: spatial frequency
    angle: polar angle
    peak: peak sensitivity

simulation:
  rehearsal:
    parameters: {peak: 100, peak_frequency: 2, bandwidth: 3}
    spread: {peak: 0.25, peak_frequency: 0.15}
