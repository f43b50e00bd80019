# yaml-language-server: $schema=study.schema.json
#
# Are expansion, rotation and contraction equally easy to see? One of two intervals has some
# coherent optic flow, and the other has none. Each kind of flow gets a coherence threshold.

study: flow

conditions:
  expansion: {values: {flow: 0}}
  rotation: {values: {flow: 90}} # anticlockwise
  contraction: {values: {flow: 180}}
stimuli:
  coherence: {from: 0.02, to: 0.8, steps: 33, log: true}
easy:
  coherence: [0.6, 0.8]

parameters:
  threshold: {from: 0.02, to: 0.8, steps: 41, log: true} # 81% correct
  slope: {from: 0.8, to: 5, steps: 11, log: true}
  guess: 0.5
  lapse: {from: 0, to: 0.06, steps: 4}
models: {weibull: weibull}

trial:
  vary: {interval: [1, 2]}
  phases:
    - {seconds: 0.4}
    - seconds: 0.4
      show:
        - dots: &field
            size_deg: 12
            count: 300
            dot_size_deg: 0.12
            speed_deg_s: 4
            flow_deg: flow
            coherence: coherence if interval == 1 else 0
    - {seconds: 0.4}
    - seconds: 0.4
      show:
        - dots: {<<: *field, coherence: coherence if interval == 2 else 0}
  answers: {f: 1, j: 2}
  correct: answer == interval
  feedback: {when: always, seconds: 0.3}

tracks:
  psi: {rule: psi-marginal, targets: [threshold], stop: {trials: 80}}
sessions:
  main: {tracks: [psi], practice_trials: 9}

background_cd_m2: 20
fixation: {size_deg: 0.3}
breaks: {every_trials: 80}
text:
  luminance_cd_m2: white
  instructions: |
    Keep your eyes on the dark dot. White dots will appear twice.
    One time, some of them move outward, inward or round together.

    Press F if that was the first time, and J if it was the second.

    Press {go_on} to start.

analysis:
  labels: # for figures and findings
    flow: flow angle
    threshold: Weibull threshold

simulation:
  rehearsal: # the simulated subjects are worst at rotation
    parameters: {threshold: 0.2 if flow == 90 else 0.1, slope: 2, lapse: 0.01}
    spread: {threshold: 0.25}
