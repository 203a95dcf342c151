# Nested parameters, lists and null as values, and rungs that count down from max_iter.
method: random
program: train.py
command: ["${env}", "${interpreter}", "${program}", --preset, small, "${args}"]
parameters:
  unet:
    parameters:
      resume:
        value: null
      channels:
        values:
          - [32, 64]
          - [32, 64, 96, 128]
  noise:
    parameters:
      steps:
        values: [250, 1000]
      beta_end:
        distribution: log_uniform_values
        min: 0.005
        max: 0.05
metric:
  name: fid
early_terminate:
  type: hyperband
  s: 3
  max_iter: 81
