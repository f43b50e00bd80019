# yaml-language-server: $schema=study.schema.json
#
# A worked example of your own models: does low contrast add noise to speed, or bias it too?
# The largest model has seven parameters, too many for a grid, so the posteriors are particles.

study: speedcontrast
task: speed
data_dir: ../data
monitor: example

# 5 × 16 × 4 × 4 = 1,280 candidates.
stimuli:
  s1: {from: 1, to: 8, steps: 5, log: true, unit: deg/s}
  s2: {from: 0.5, to: 12, steps: 16, log: true, unit: deg/s}
  c1: [0.05, 0.15, 0.4, 0.9] # contrast of the reference
  c2: [0.05, 0.15, 0.4, 0.9] # contrast of the probe

# Particles take any value between `from` and `to`.
parameters:
  alpha: {from: -0.3, to: 0.3, steps: 13, unit: deg/s}
  beta: {from: 0.05, to: 0.4, steps: 15}
  gamma: {from: 0, to: 0.6, steps: 13, unit: deg/s}
  noise_gain: {from: 0, to: 3, steps: 13}
  slowing: {from: 0, to: 0.6, steps: 13}
  c50: {from: 0.03, to: 0.5, steps: 13, log: true}
  lapse: {from: 0, to: 0.06, steps: 7}

models:
  no_effect: {function: generalized_noise, posterior: particles}
  noise: {function: "speed_contrast.py:noise_only", posterior: particles}
  noise_and_bias: {function: "speed_contrast.py:noise_and_bias", posterior: particles}

tracks:
  adaptive: {rule: adaptive, stop: {trials: 400}}

sessions:
  main:
    tracks: [adaptive]
    practice_trials: 20
    catch: {every: 13, stimuli: {s1: 1, s2: 12, c1: 0.9, c2: 0.9}}

background_cd_m2: 91.17

gabors:
  size_deg: 3
  frequency_c_deg: 1.5
  eccentricity_deg: 6
  reference: {speed_deg_s: s1, contrast: c1}
  probe: {speed_deg_s: s2, contrast: c2}

timing: {stimulus_s: 1, response_window_s: 5, inter_trial_s: 0.75}

breaks: {every_trials: 100, at_least_s: 10}

text:
  instructions: |
    Keep your eyes on the dot in the middle.

    Two striped patches will drift for a moment. One may be faint.
    Once they have gone, say which moved faster:
    press {left} for the left one, {right} for the right one.

    Press {go_on} to start.

analysis:
  labels: # for figures and findings
    alpha: bias α
    beta: Weber fraction β
    gamma: noise at rest γ
    c50: half-saturation contrast
    lapse: lapse rate
