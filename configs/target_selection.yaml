# yaml-language-server: $schema=study.schema.json
#
# Does whole-body motion bias which of two targets the eyes go to?
# Experiment 2 of Cooke, Selen, van Beers & Medendorp (2018). It needs a motion platform, so
# there is no task here: use `psilab simulate`, `psilab fit`, or a rig script of your own.

study: targetselection

# Table 4.
stimuli:
  phase: {from: 0, to: 5.5, steps: 8, unit: rad} # of the body's motion
  soa: {from: -250, to: 250, steps: 25, unit: ms} # between the two targets

parameters:
  alpha: {from: -70, to: 70, steps: 15, unit: ms} # the balanced delay at rest
  beta: {from: 0, to: 60, steps: 15, unit: ms} # how far motion moves it
  phase_offset: {from: -3, to: 3, steps: 15, unit: rad}
  sigma: {from: 50, to: 190, steps: 15, unit: ms}

models:
  constant: constant_bias # μ = α
  sinusoidal: sinusoidal_bias # μ = α + β sin(φ + φ₀)

tracks:
  adaptive: {rule: adaptive, stop: {trials: 1000}}
  random: {rule: random, stop: {trials: 1000}}

analysis:
  labels: # for figures and findings
    phase: phase of the motion
    soa: delay between targets
    alpha: delay at rest α
    beta: modulation β
    sigma: SD of the curve σ
