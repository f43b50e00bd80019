# yaml-language-server: $schema=study.schema.json
#
# What changes when people trade accuracy for speed? Random dots move until the subject answers, and
# a diffusion model explains the choices together with their times.

study: reactiontime

stimuli:
  coherence: [0.032, 0.064, 0.128, 0.256, 0.512]
easy:
  coherence: [0.6, 0.8]

conditions:
  speed:
    instructions: In this block, answer as fast as you can. Press {go_on} to start.
  accuracy:
    instructions: In this block, take the time to be right. Press {go_on} to start.

parameters:
  k: {from: 2, to: 50, steps: 15, log: true}
  bound: {from: 0.5, to: 4, steps: 15, log: true}
  delay: {from: 0.1, to: 0.6, steps: 11, unit: s}
  lapse: {from: 0, to: 0.06, steps: 4}
models:
  diffusion: {formula: "diffusion(k * coherence, bound, delay, lapse=lapse)"} # 1 is correct

trial:
  vary: {direction: [0, 180]}
  phases:
    - {seconds: 0.5}
    - until: answer
      seconds: 10
      show:
        - dots:
            size_deg: 8
            count: 150
            dot_size_deg: 0.12
            speed_deg_s: 5
            direction_deg: direction
            coherence: coherence
            lifetime_s: 0.2
  answers: {left: 180, right: 0}
  correct: answer == direction
  feedback: {when: always, seconds: 0.3}

tracks:
  levels: {rule: constant, stop: {trials: 200}}
sessions:
  main: {tracks: [levels], practice_trials: 10, blocked: {order: latin-square, rounds: 2}}

background_cd_m2: 20
fixation: {size_deg: 0.3}
text:
  luminance_cd_m2: white
  instructions: |
    Some of the white dots move together, to the left or to the right.
    Press ← or → as soon as you have decided.

    Press {go_on} to go on.

analysis:
  labels: # for figures and findings
    k: drift per unit of coherence
    bound: distance between the bounds
    delay: non-decision time

simulation:
  rehearsal:
    parameters: {k: 12, bound: 1.1 if condition == "speed" else 1.8, delay: 0.32, lapse: 0.01}
    spread: {k: 0.2, bound: 0.15, delay: 0.03}
  variation: {bound: 0.1}
