# yaml-language-server: $schema=study.schema.json
#
# How fast is the motion aftereffect? After an adaptor, a test grating must really drift the
# adaptor's way to look still. The speed at which it does is `mu`.

study: adaptation

stimuli:
  speed: {from: -1.5, to: 1.5, steps: 41, unit: deg/s} # of the test; positive is rightward
easy:
  speed: [-3, 3]

values: {long_s: 30, top_up_s: 4}
conditions:
  still:
    values: {adaptor_speed: 0}
    instructions: In this block the first pattern stands still. Press {go_on} to start.
  leftward:
    values: {adaptor_speed: -4}
    instructions: In this block the first pattern drifts left. Press {go_on} to start.
  rightward:
    values: {adaptor_speed: 4}
    instructions: In this block the first pattern drifts right. Press {go_on} to start.

parameters:
  mu: {from: -1.2, to: 1.2, steps: 49, unit: deg/s}
  sigma: {from: 0.03, to: 1, steps: 15, log: true, unit: deg/s}
  lapse: {from: 0, to: 0.06, steps: 4}
models: {normal: normal}

trial:
  phases:
    - first_seconds: long_s # at the start of a block, and after any break or pause
      seconds: top_up_s
      show:
        - grating: &patch {size_deg: 8, edge_deg: 1, frequency_c_deg: 1, contrast: 0.6, speed_deg_s: adaptor_speed}
    - {seconds: 0.3}
    - seconds: 0.5
      show:
        - grating: {<<: *patch, contrast: 0.2, speed_deg_s: speed}
  answers: {left: left, right: right}
  response_window_s: 3
  response: answer == "right"

tracks:
  psi: {rule: psi-marginal, targets: [mu], stop: {trials: 40}}
sessions:
  # The rest lets one aftereffect fade before the next adaptor. The track stays near the null
  # speed, where anyone is at chance, so only the easy trials can tell a guesser.
  main: {tracks: [psi], blocked: {order: latin-square, rest_s: 60}, warm_up_trials: 2, catch: {every: 5}}

background_cd_m2: 50
text:
  instructions: |
    Keep your eyes on the dot in the middle, all the time.

    A strong pattern comes first, and then a faint one.
    Press {left} or {right} for the way that the faint one moved.

    Press {go_on} to go on.

analysis:
  labels: # for figures and findings
    speed: test speed
    adaptor_speed: adaptor speed (deg/s)
    mu: null speed
    sigma: SD of the curve
    lapse: lapse rate

simulation:
  rehearsal:
    parameters: {mu: 0.1 * adaptor_speed, sigma: 0.2, lapse: 0.01}
    spread: {mu: 0.05, sigma: 0.2}
