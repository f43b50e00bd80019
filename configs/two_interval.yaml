# yaml-language-server: $schema=study.schema.json
#
# Is the Weber fraction for speed the same at slow and fast speeds?
# Two intervals, one with the reference and one with the probe, at three reference speeds.

study: twointerval

stimuli:
  s1: {values: [1, 3, 9], unit: deg/s} # the reference
  ratio: {from: 0.5, to: 2, steps: 29, log: true} # the probe's speed over the reference's
  probe_first: [0, 1] # also under trial.vary, so it is balanced, and not chosen by the track
derived:
  s2: s1 * ratio
easy:
  ratio: [0.4, 2.5]

# Each condition holds the reference at one speed, and has its own track. They are interleaved.
conditions:
  slow: {values: {s1: 1}}
  medium: {values: {s1: 3}}
  fast: {values: {s1: 9}}

parameters:
  weber: {from: 0.03, to: 0.8, steps: 41, log: true}
  order_bias: {from: -0.3, to: 0.3, steps: 25} # at 0.1, the second interval looks 10% faster
  lapse: {from: 0, to: 0.06, steps: 4}
models:
  weber:
    formula: >-
      lapse + (1 - 2 * lapse) *
      Phi((log(ratio) + (1 - 2 * probe_first) * log(1 + order_bias)) / weber)

trial:
  vary: {probe_first: [1, 0], direction: [0, 180]}
  phases:
    - {seconds: 0.4}
    - seconds: 0.5
      fixation: false
      show:
        - gabor: &patch
            size_deg: 6
            frequency_c_deg: 1
            contrast: 0.5
            ramp_s: 0.05
            orientation_deg: direction
            speed_deg_s: s2 if probe_first else s1
    - {seconds: 0.25}
    - seconds: 0.5
      fixation: false
      show:
        - gabor: {<<: *patch, speed_deg_s: s1 if probe_first else s2}
  answers: {f: first, j: second}
  response: (answer == "first") == probe_first # 1 if the probe looked faster
  correct: response == (ratio > 1)
  feedback: practice

tracks:
  psi: {rule: psi-marginal, targets: [weber], stop: {trials: 80}}
sessions:
  main: {tracks: [psi], practice_trials: 12, catch: {every: 8}}

background_cd_m2: 50
breaks: {every_trials: 80}
text:
  instructions: |
    Two striped patches will drift, one after the other. Which was faster?

    Press {first} for the first, {second} for the second. If you are not sure, guess.

    Press {go_on} to start.

analysis:
  along: ratio
  labels: # for figures, findings and the Methods text
    s1: reference speed
    s2: probe speed
    ratio: speed ratio
    probe_first: probe first
    probe_first=1: the probe came first
    probe_first=0: the probe came second
    direction: direction of drift
    weber: Weber fraction
    order_bias: order bias
    lapse: lapse rate
    response: proportion probe judged faster

simulation:
  rehearsal:
    parameters: {weber: 0.22 if condition == "slow" else 0.11, order_bias: 0.08, lapse: 0.01}
    spread: {weber: 0.2, order_bias: 0.03}
