# yaml-language-server: $schema=study.schema.json
#
# How does the contrast threshold rise with external noise? A Gabor is tilted left or right, in
# dynamic white noise. The threshold is flat until that noise passes the observer's own.

study: masking

factors: {noise: [0, 0.04, 0.08, 0.16]} # RMS contrast
stimuli:
  contrast: {from: 0.002, to: 0.5, steps: 37, log: true} # with 3 SDs of noise, under 1
easy:
  contrast: [0.3, 0.5]

parameters:
  threshold: {from: 0.002, to: 0.5, steps: 49, log: true} # 81% correct
  slope: {from: 1, to: 6, steps: 9, log: true}
  guess: 0.5
  lapse: {from: 0, to: 0.06, steps: 4}
models: {weibull: weibull}

trial:
  vary: {tilt: [-45, 45]}
  phases:
    - {seconds: 0.5}
    - seconds: 0.2
      fixation: false
      show:
        - noise: {size_deg: 6, rms_contrast: noise, grain_deg: 0.1, update_hz: 30}
        - gabor: {size_deg: 4, frequency_c_deg: 1.5, contrast: contrast, orientation_deg: tilt}
  answers: {left: 45, right: -45}
  correct: answer == tilt
  feedback: {when: always, seconds: 0.3}

tracks:
  psi: {rule: psi-marginal, targets: [threshold], stop: {trials: 70}}
sessions:
  main: {tracks: [psi], practice_trials: 8}

background_cd_m2: 50
breaks: {every_trials: 70}
text:
  instructions: |
    When the dot blinks, faint stripes appear, often among speckles.

    Press ← if their tops lean left, and → if they lean right. If you saw none, guess.

    Press {go_on} to start.

analysis:
  labels: # for figures and findings
    noise: noise contrast
    threshold: Weibull threshold

simulation:
  rehearsal: # the simulated subjects' own noise is equivalent to an RMS contrast of 0.04
    parameters: {threshold: "0.015 * hypot(1, noise / 0.04)", slope: 3, lapse: 0.01}
    spread: {threshold: 0.2}
