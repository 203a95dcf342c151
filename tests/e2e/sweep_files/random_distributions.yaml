---
method: random
program: train.py
description: >
  Boosted trees, with named distributions,
  weighted values and a target.
metric: {name: auc, goal: maximize, target: 0.99}
run_cap: 40
parameters:
  booster:
    values: ['dart', gbtree]
    probabilities: [0.25, 0.75]
  trees:
    distribution: q_log_uniform_values
    q: 50
    min: 100
    max: 2000
  depth: {distribution: int_uniform, min: 3, max: 12}
  rows: {distribution: q_uniform, min: 0.5, max: 1, q: 0.05}
  columns: {distribution: uniform, min: 0, max: 1}
  shrinkage:
    distribution: log_uniform_values
    min: 1e-3
    max: 3e-1
  penalty:
    distribution: log_uniform  # the bounds are powers of e
    min: -7.5
    max: 2.5
  bias: {distribution: normal, mu: 0.5, sigma: 0.1}
