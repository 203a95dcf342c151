# A grid with no metric, over a range of whole numbers and values that are spelled in several ways.
method: grid
program: src/main.py
name: "graphs: residual or not"
parameters:
  seed: {min: 0, max: 3}
  residual:
    values: [True, false]
  decay:
    values:
    - 5e-4   # PyYAML would take this for text
    - 1.0e-2
    - 0
  graph:
    value: cora
