# yaml-language-server: $schema=study.schema.json
#
# Learning, within four trials, which direction carries the signal.
# Trenti, Barraza & Eckstein (2010).

study: opl
task: opl
data_dir: ../data
monitor: example # make your own with `psilab calibrate NAME`, and name it here

# The paper gives 1,000 blocks in all. A session goes on over as many sittings as it needs.
sessions:
  preliminary:
    dots: 20
    tracks: [noise]
    practice_trials: 10
    catch: {every: 7, stimuli: {direction_sd: 0.2}} # ours: easy trials, which tell a guesser
    instructions: |
      Keep your eyes on the dot in the middle.

      A patch of dots will move for a moment.
      Click the arrow that shows which way it went overall,
      or press that arrow key. If you are not sure, guess.

      Click or press {go_on} to start.
  dots10: {dots: 10, blocks: 500, practice_blocks: 2}
  dots20: {dots: 20, blocks: 500, practice_blocks: 2}

counterbalancing: {method: latin-square, sessions: [dots10, dots20]}

background_cd_m2: 47
fixation: {size_deg: 0.2, luminance_cd_m2: black}

# Above, below, left and right of the fixation dot.
patches: {diameter_deg: 5, eccentricity_deg: 10}

dots:
  diameter_arcmin: 10 # printed as 10″, which would be a tenth of a pixel
  luminance_cd_m2: white # the paper does not say
  frames: 12
  step_rate_hz: 60 # the display must run at this rate or a whole multiple
  speed_deg_s: 4
  speed_contrast: 0.2 # the target moves at 3.2 or 4.8 deg/s
  speed_sd_deg_s: 0.5
  direction_sd_rad: preliminary # the subject's own threshold, or a number
  spacing_sds: 20 # dots start this many SDs of a step's length apart

trials_a_block: 4

timing: {fixation_s: 0.5, feedback_s: 0.6}

feedback: practice # in the preliminary session; a learning block always has its own

# These stand in for the mouse. The arrow keys answer the direction question.
keys: {slower: f, faster: j, go_on: space}

breaks: {every_trials: 200, at_least_s: 10}

text:
  instructions: |
    Keep your eyes on the dot in the middle.

    Four patches of dots will move, each in its own direction.
    One of them, the target, is slower or faster than the rest.
    Click Slower or Faster (or press {slower} or {faster}).
    A ring then shows where the target was.

    For four trials the target changes place but keeps its direction.
    After the fourth, say which direction that was.

    Click or press {go_on} to start.

# The preliminary session: the direction noise at which two directions, 90° apart, are told
# apart 75% of the time.
stimuli:
  direction_sd: {from: 0.2, to: 3.6, steps: 49, log: true, unit: rad}
parameters:
  threshold: {from: 0.3, to: 3.4, steps: 61, log: true, unit: rad}
  slope: {from: 1, to: 10, steps: 13, log: true}
  lapse: {from: 0, to: 0.06, steps: 7}
models:
  curve: noise_threshold
tracks:
  noise: {rule: psi-marginal, targets: [threshold], stop: {trials: 200}}

# A threshold is unreliable if its 95% interval spans more than this factor.
widest_threshold_ratio: 2

analysis:
  labels: {direction_sd: SD of direction} # for figures, findings and the Methods text

simulation:
  direction_sd_rad: 0.826 # one of the paper's subjects
  blocks: 10000
  fm: 0.4 # partial memory
  noise: 2.2 # noisy memory, in radians
  # Figure 4: π/5 to 2π, at 4,000 trials a point.
  surface_direction_sd_rad: {from: 0.6283, to: 6.2832, steps: 10}
  surface_speed_sd_deg_s: {from: 1, to: 6, steps: 11}
  surface_blocks: 1000
  # The model observers are always right at this contrast. People use far less of what is shown.
  rehearsal:
    subjects: 2
    observer: partial-memory
    parameters: {fm: 0.6, efficiency: 0.002}
    sessions:
      preliminary: {observer: curve, parameters: {threshold: 0.83, slope: 4, lapse: 0.01}, spread: {threshold: 0.1}}
