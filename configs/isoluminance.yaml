# yaml-language-server: $schema=study.schema.json
#
# How much contrast does it take to see which way a purely red-green grating moves? Red and green
# are equally bright at a slightly different balance for each subject, so the first session finds
# that balance by minimum motion (Anstis & Cavanagh, 1983), and the second uses it.
#
# In minimum motion, a red-green grating and a grey one flicker in place, a quarter of a cycle apart
# in both space and time. Any difference in brightness between red and green combines with the grey
# grating into motion, whose direction reverses at isoluminance.

study: isoluminance

stimuli:
  green: {from: 0.05, to: 0.65, steps: 61} # the green gun's contrast, as a part of the red gun's
  contrast: {from: 0.005, to: 0.5, steps: 31, log: true} # the red gun's
easy:
  green: [0, 0.8]
  contrast: 0.5

parameters:
  mu: {from: 0.08, to: 0.6, steps: 105} # the value of `green` at which the motion reverses
  sigma: {from: 0.005, to: 0.15, steps: 11, log: true}
  lapse: {from: 0, to: 0.06, steps: 4}
  threshold: {from: 0.005, to: 0.5, steps: 41, log: true}
  slope: {from: 1, to: 5, steps: 7, log: true}

trial:
  vary: {side: [-1, 1]} # so that a liking for one key does not move the estimate
  phases:
    - {seconds: 0.3}
    - seconds: 0.8
      show:
        # These two move toward `side` if green is the brighter, and away from it if red is.
        - when: session == "balance"
          grating:
            <<: &patch {size_deg: 4, edge_deg: 0.5, frequency_c_deg: 1, ramp_s: 0.1}
            colour: [1, -green, 0]
            contrast: contrast
            phase_cycles: 0
            counterphase_hz: 4
        - when: session == "balance"
          grating:
            <<: *patch
            contrast: 0.08
            phase_cycles: 0.25
            counterphase_hz: 4
            counterphase_start_cycles: 0.25 * side
        - when: session == "motion"
          grating: {<<: *patch, colour: [1, -green, 0], contrast: contrast, speed_deg_s: 4 * side}
  answers: {left: -1, right: 1}
  response: answer == side
  # In the first session only the easy trials, which are far from any balance, have a right answer.
  scored: session == "motion" or trial_type != "main"
  correct: response == (session == "motion" or green > 0.7)

tracks: # each has its own model, so the report gives each track's own estimate and curve
  minimum_motion:
    rule: psi-marginal
    targets: [mu]
    stop: {trials: 50}
    models: {normal: {function: normal, inputs: {x: green}}}
  direction:
    rule: psi-marginal
    targets: [threshold]
    stop: {trials: 50}
    parameters: {guess: 0.5}
    models: {weibull: {function: weibull, inputs: {x: contrast}}}
sessions:
  balance:
    tracks: [minimum_motion]
    values: {contrast: 0.5}
    warm_up_trials: 8
    catch: {every: 4} # near the reversal everyone is at chance, so only these can tell a guesser
  motion:
    tracks: [direction]
    values: {green: {estimate: mu, session: balance, widest_ratio: 1.6}}

background_cd_m2: 50
text:
  instructions: |
    Keep your eyes on the dot in the middle.

    Coloured stripes appear for a moment. Press ← or → for the way that they moved.
    If they only flickered, or were too faint, guess.

    Press {go_on} to start.

analysis:
  measures: [] # response times say nothing here
  labels: # for figures and findings
    green: green-to-red contrast ratio
    contrast: red gun's contrast
    minimum_motion: minimum motion
    mu: isoluminant ratio
    threshold: contrast threshold
    sigma: SD of the curve
    lapse: lapse rate
    guess: guess rate

simulation:
  rehearsal:
    sessions:
      balance:
        observer: normal
        parameters: {x: green, mu: 0.3, sigma: 0.03, lapse: 0.01}
        spread: {mu: 0.04}
      motion:
        observer: weibull
        parameters: {x: contrast, threshold: 0.04, slope: 2.5, guess: 0.5, lapse: 0.01}
        spread: {threshold: 0.2}
