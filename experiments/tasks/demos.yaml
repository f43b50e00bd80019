# What `psilab demo NAME` changes in the shipped config of that name, by dotted key, and the
# simulated observer who answers if no one else can. The first is the default.
speed:
  observer: generalized:alpha=0,beta=0.2,gamma=0.4,lapse=0.02
  changes:
    tracks.adaptive.stop.trials: 16
    tracks.random.stop.trials: 6
    sessions: {demo: {tracks: [adaptive, random], practice_trials: 2}}
opl:
  observer: ideal
  changes:
    sessions: {demo: {dots: 20, blocks: 4}}
    counterbalancing: null
    dots.direction_sd_rad: 0.5
