# berth must infer the command, and each distribution from its keys.
method: bayes
metric:
  name: reward
  goal: maximize
program: train.py
parameters:
  game:
    value: pong
  frames:
    min: 1
    max: 8
  gamma:
    min: 0.9
    max: 0.999
  replay:
    values: ["uniform", "prioritized"]
