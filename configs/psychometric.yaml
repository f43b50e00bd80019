# yaml-language-server: $schema=study.schema.json
#
# One psychometric curve: contrast detection with two choices. A starting point for `psilab fit`
# on any table with one stimulus column. Set the ranges to suit your units: they bound the fit.

study: psychometric

stimuli:
  intensity: {from: 0.001, to: 1, steps: 61, log: true}

parameters:
  threshold: {from: 0.001, to: 1, steps: 61, log: true}
  slope: {from: 0.5, to: 8, steps: 17, log: true}
  guess: 0.5
  lapse: {from: 0, to: 0.06, steps: 7}

models:
  weibull: weibull

tracks:
  threshold: {rule: psi-marginal, targets: [threshold], stop: {trials: 100}}
  random: {rule: random, stop: {trials: 100}}
