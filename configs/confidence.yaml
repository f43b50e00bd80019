# yaml-language-server: $schema=study.schema.json
#
# Do people know when they are right? They say whether a faint Gabor was there, and rate their
# confidence. Meta-d′ is the sensitivity that the ratings imply, to be set against d′.

study: confidence

factors: {contrast: [0.01, 0.02]}

trial:
  vary: {present: [0, 1]}
  phases:
    - {seconds: 0.5}
    - seconds: 0.1
      fixation: false
      show:
        - ring: {size_deg: 6} # marks the time and the place
        - {gabor: {size_deg: 4, frequency_c_deg: 2, contrast: contrast}, when: present}
  answers: {f: "yes", j: "no"}
  questions:
    confidence:
      prompt: How sure are you, from 1 (guessing) to 4 (certain)?
      answers: {1: 1, 2: 2, 3: 3, 4: 4}
  response: answer == "yes"
  correct: response == present
  feedback: practice

sessions:
  main: {repeats: 100, practice_trials: 12} # of each contrast, with and without the Gabor

background_cd_m2: 50
breaks: {every_trials: 100}
text:
  instructions: |
    A ring will flash. Half of the time, it has faint stripes in it.

    Press {yes} if there were stripes, and {no} if not.
    Then rate how sure you are, with the keys 1 to 4.

    Press {go_on} to start.

analysis:
  measures: [meta_d_prime]
  columns: {signal: present}

simulation:
  rehearsal:
    subjects: 8
    observer: signal_detection
    parameters: {signal: present, d_prime: 100 * contrast, criterion: 0.2, m_ratio: 0.8}
    spread: {d_prime: 0.15, criterion: 0.15, m_ratio: 0.1}
  variation: {d_prime: 0.1}
