# yaml-language-server: $schema=study.schema.json
#
# Which model of sensory noise underlies speed discrimination?
# Experiment 1 of Cooke, Selen, van Beers & Medendorp (2018).

study: speed
task: speed
data_dir: ../data
monitor: example # make your own with `psilab calibrate NAME`, and name it here

# Table 1. Response 1 means that the probe looked faster, whichever side it was on.
stimuli:
  s1: {from: 0.6, to: 9, steps: 10, unit: deg/s} # speed of the reference
  s2: {from: 0.3, to: 9, steps: 20, unit: deg/s} # speed of the probe

parameters:
  alpha: {from: -0.6, to: 0.6, steps: 17, unit: deg/s} # bias
  beta: {from: 0.01, to: 0.5, steps: 25} # Weber fraction
  gamma: {from: 0, to: 2, steps: 20, unit: deg/s} # noise at rest
  lapse: {from: 0, to: 0.1, steps: 10}

models:
  constant: constant_noise # σ = 5β
  weber: weber_noise # σ = βs
  generalized: generalized_noise # σ² = γ² + (βs)²

tracks:
  adaptive: {rule: adaptive, stop: {trials: 750}}
  random: {rule: random, stop: {trials: 750}}

  # Table 2: one psychometric curve for each fixed reference.
  psi_0.5: &psi
    rule: psi-marginal
    targets: [mu, sigma]
    stop: {trials: 150}
    models:
      curve: {function: normal, inputs: {x: s2}}
    stimuli: {s1: 0.5, s2: {from: 0.01, to: 3, steps: 61}}
    parameters:
      mu: {from: 0.001, to: 3, steps: 41, prior: {normal: {mean: 0.5, sd: 2}}}
      sigma: {from: 0.01, to: 3, steps: 51}
      lapse: &lapse {from: 0, to: 0.1, steps: 15, prior: {beta: {a: 2, b: 20}}}
  psi_1:
    <<: *psi
    stimuli: {s1: 1, s2: {from: 0.01, to: 4, steps: 61}}
    parameters:
      mu: {from: 0.001, to: 4, steps: 41, prior: {normal: {mean: 1, sd: 2}}}
      sigma: {from: 0.01, to: 4, steps: 51}
      lapse: *lapse
  psi_2:
    <<: *psi
    stimuli: {s1: 2, s2: {from: 0.1, to: 6, steps: 61}}
    parameters:
      mu: {from: 0.1, to: 6, steps: 41, prior: {normal: {mean: 2, sd: 2}}}
      sigma: {from: 0.01, to: 6, steps: 51}
      lapse: *lapse
  psi_4:
    <<: *psi
    stimuli: {s1: 4, s2: {from: 1, to: 9, steps: 61}}
    parameters:
      mu: {from: 1, to: 9, steps: 41, prior: {normal: {mean: 4, sd: 2}}}
      sigma: {from: 0.01, to: 9, steps: 51}
      lapse: *lapse
  psi_8:
    <<: *psi
    stimuli: {s1: 8, s2: {from: 3, to: 14, steps: 61}}
    parameters:
      # The table prints a mean of 4, but its caption centres every prior on the reference.
      mu: {from: 0.001, to: 14, steps: 41, prior: {normal: {mean: 8, sd: 2}}}
      sigma: {from: 0.01, to: 14, steps: 51}
      lapse: *lapse

# The paper ran these at 72 and 144 Hz. To demand a rate, add `refresh_rate_hz`.
# The catch trials are ours. They feed no track or fit, and tell a guesser from a poor observer.
sessions:
  algorithm: {tracks: [adaptive, random], practice_trials: 20, catch: &catch {every: 50, stimuli: {s1: 0.6, s2: 9}}}
  psi: {tracks: [psi_0.5, psi_1, psi_2, psi_4, psi_8], practice_trials: 20, catch: *catch}

counterbalancing: {method: latin-square}

background_cd_m2: 91.17
fixation: {size_deg: 0.2, luminance_cd_m2: black}

# A property is a number or the name of a stimulus dimension, for both Gabors or for one.
gabors:
  size_deg: 3 # the Gaussian envelope's SD is a sixth of this
  frequency_c_deg: 1.5
  contrast: 0.9
  eccentricity_deg: 6
  reference: {speed_deg_s: s1}
  probe: {speed_deg_s: s2}

timing:
  stimulus_s: 1
  response_window_s: 5 # from the end of the stimulus; a missed trial is replaced
  inter_trial_s: 0.75

feedback: practice # or never, or always

keys: {left: left, right: right, go_on: space}

breaks: {every_trials: 150, at_least_s: 10}

text:
  instructions: |
    Keep your eyes on the dot in the middle.

    Two striped patches will drift for a moment.
    Once they have gone, say which moved faster:
    press {left} for the left one, {right} for the right one.
    If you are not sure, guess.

    Press {go_on} to start.

analysis:
  together: [session] # one fit to both of a subject's sessions, as in the paper
  labels: # for figures and findings
    alpha: bias α
    beta: Weber fraction β
    gamma: noise at rest γ
    lapse: lapse rate
    mu: PSE μ
    sigma: SD of the curve σ

simulation:
  rehearsal: # the simulated subjects of `psilab rehearse`
    observer: generalized
    parameters: {alpha: 0, beta: 0.2, gamma: 0.4, lapse: 0.02}
    spread: {beta: 0.03, gamma: 0.08}
