# A command with fixed arguments, a variable and switches, and rungs that count up from min_iter.
project: speech
entity: audio-lab
method: bayes
early_terminate: {type: hyperband, eta: 4, min_iter: 3}
metric: {name: dev/wer, goal: minimize}
program: run_classifier.py
command:
  - ${env}
  - python3
  - ${program}
  - "--beam"
  - 5
  - --corpus=${envvar:CORPUS}
  - ${args_no_boolean_flags}
parameters:
  augment:
    values: [false, true]
  mel_bins:
    distribution: categorical
    values:
      - 40
      - 80
  peak_lr:
    max: 0.003
    min: 2.0e-05
    distribution: log_uniform_values
