# yaml-language-server: $schema=study.schema.json
#
# Does roving stop perceptual learning? Two groups judge the direction of random dots on five days:
# one always about the same direction, the other about a direction that changes on each trial.

study: training

participants: # asked at enrolment, for participants.tsv
  age: {from: 18, to: 89, unit: year}
  handedness: [left, right, ambidextrous]

groups: # by block randomisation
  steady: {values: {roving: 0}}
  roving: {values: {roving: 1}}

stimuli:
  tilt: {from: 0.5, to: 30, steps: 31, log: true, unit: deg} # of the motion, from the line
easy:
  tilt: 30
derived:
  axis: 90 + roving * turn

parameters:
  threshold: {from: 0.5, to: 30, steps: 41, log: true, unit: deg}
  slope: {from: 0.8, to: 4, steps: 7, log: true}
  guess: 0.5
  lapse: 0.02
models: {weibull: {function: weibull, inputs: {x: tilt}}}

trial:
  vary: {side: [-1, 1], turn: [-30, 0, 30]}
  phases:
    - seconds: 0.5
      show:
        - line: {length_deg: 10, orientation_deg: axis}
    - seconds: 0.4
      show:
        - dots: {size_deg: 8, count: 150, speed_deg_s: 8, direction_deg: axis + side * tilt, coherence: 0.7}
  answers: {left: 1, right: -1}
  correct: answer == side
  feedback: {when: always, seconds: 0.3}

tracks:
  psi: {rule: psi-marginal, targets: [threshold], stop: {trials: 120}}
sessions:
  train: {tracks: [psi], days: 5, least_gap_h: 12, posterior: carried, warm_up_trials: 4, catch: {every: 30}}

background_cd_m2: 30
text:
  luminance_cd_m2: white
  instructions: |
    A line appears, and then dots that move upward, nearly along it.

    Did they veer to the left or to the right of the line? Press ← or →.

    Press {go_on} to start.

analysis:
  labels: # for figures and findings
    side: sign of the tilt
    axis: angle of the line
    turn: roving offset
    guess: guess rate
    lapse: lapse rate

simulation:
  rehearsal:
    subjects: 8
    parameters:
      threshold: 6 * (0.8 if group == "steady" else 0.97) ** (day - 1)
      slope: 2
    spread: {threshold: 0.2}
