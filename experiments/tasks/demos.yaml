# What `psilab demo NAME` changes in the shipped config of that name, by dotted key. The first is
# the default.
speed:
  tracks.adaptive.stop.trials: 16
  tracks.random.stop.trials: 6
  sessions: {demo: {tracks: [adaptive, random], practice_trials: 2}}
opl:
  sessions: {demo: {dots: 20, blocks: 4}}
  counterbalancing: null
  dots.direction_sd_rad: 0.5
coherence:
  tracks.stairs.stop.trials: 10
  tracks.psi.stop.trials: 12
  sessions.main: {tracks: [stairs, psi], practice_trials: 3}
two_interval:
  tracks.psi.stop.trials: 7
  sessions.main: {tracks: [psi], practice_trials: 2}
csf:
  tracks.psi.stop.trials: 25
  sessions.main: {tracks: [psi], practice_trials: 3}
adaptation:
  values: {long_s: 8, top_up_s: 2}
  tracks.psi.stop.trials: 6
  sessions.main: {tracks: [psi], conditions: [leftward, rightward], blocked: {rest_s: 1}}
training:
  tracks.psi.stop.trials: 20
  sessions.train: {tracks: [psi], days: 5, warm_up_trials: 2}
  participants: {}
cueing:
  sessions.main: {repeats: 3, practice_trials: 2}
confidence:
  factors: {contrast: [0.04]}
  sessions.main: {repeats: 10, practice_trials: 2}
  simulation.rehearsal.parameters.d_prime: 1.5
reaction_time:
  tracks.levels.stop.trials: 15
  sessions.main: {tracks: [levels], practice_trials: 2, blocked: {rest_s: 1}}
direction:
  tracks.main.stop.trials: 16
  sessions.main: {tracks: [main], practice_trials: 2}
masking:
  factors: {noise: [0, 0.16]}
  tracks.psi.stop.trials: 12
  sessions.main: {tracks: [psi], practice_trials: 3}
flow:
  tracks.psi.stop.trials: 6
  sessions.main: {tracks: [psi], practice_trials: 3}
isoluminance:
  tracks.minimum_motion.stop.trials: 20
  sessions.balance: {tracks: [minimum_motion], values: {contrast: 0.5}, warm_up_trials: 4}
surface:
  tracks.field.stop.trials: 30
  sessions.main: {tracks: [field], practice_trials: 3}
