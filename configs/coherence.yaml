# yaml-language-server: $schema=study.schema.json
#
# How much coherence does it take to see which way random dots move?
# A staircase and the psi-marginal method measure the same threshold, interleaved.

study: coherence

stimuli:
  coherence: {from: 0.02, to: 0.8, steps: 33, log: true}
easy:
  coherence: [0.6, 0.8] # for practice and catch trials

parameters:
  threshold: {from: 0.02, to: 0.8, steps: 41, log: true} # 81% correct
  slope: {from: 0.8, to: 5, steps: 11, log: true}
  guess: 0.5
  lapse: {from: 0, to: 0.06, steps: 4}
models: {weibull: weibull}

trial:
  vary: {direction: [0, 180]}
  phases:
    - {seconds: 0.4}
    - seconds: 0.5
      show:
        - dots:
            size_deg: 10
            count: 200
            dot_size_deg: 0.12
            speed_deg_s: 5
            direction_deg: direction
            coherence: coherence
            lifetime_s: 0.2
  answers: {left: 180, right: 0}
  correct: answer == direction
  feedback: {when: always, seconds: 0.3}

tracks:
  stairs: {rule: staircase, dimension: coherence, start: 0.8, down: 3, up: 1, step: [4, 2], stop: {trials: 100}}
  psi: {rule: psi-marginal, targets: [threshold], stop: {trials: 100}}
sessions:
  main: {tracks: [stairs, psi], practice_trials: 10, practice_pass: 0.8, catch: {every: 7}}

background_cd_m2: 20
fixation: {size_deg: 0.3}
breaks: {every_trials: 100}
text:
  luminance_cd_m2: white
  instructions: |
    Keep your eyes on the dark dot in the middle.

    Some of the white dots move together, to the left or to the right.
    Once they have gone, press ← or →. If you are not sure, guess.

    Press {go_on} to start.

analysis:
  labels: # for figures and findings
    threshold: Weibull threshold
    guess: guess rate
    lapse: lapse rate

simulation:
  rehearsal: # the simulated subjects of `psilab rehearse`
    parameters: {threshold: 0.12, slope: 2, lapse: 0.01}
    spread: {threshold: 0.3}
