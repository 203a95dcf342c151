# A module that takes Hydra's overrides. The keys are sorted, as PyYAML writes them.
command:
- ${env}
- ${interpreter}
- -m
- app.train
- +logger.csv=true
- ${args_no_hyphens}
- dataset=roads
method: grid
metric:
  name: test/iou
  goal: maximize
parameters:
  loss.kind:
    values: ['none', dice]
  net.encoder.depth:
    values: [18,
             34, 50]
  net.head.dropout:
    values:
    - 0.0
    - 0.25
program: app/train.py
