# DAB from Pascal VOC to Clipart, as in the paper's sections 4.2 and 4.4.
# Not reproduced: it has not been run on this data. The paper does not say how many steps it takes.
method: dab
data:
  frames: 600
model:
  kind: one-stage
  backbone: dab-x
  width: 320
  size: 512
source:
  steps: 100000
  batch: 16
  crop: 512
  mosaic: 1
  optimiser: sgd
  learning_rate: 0.125
  drop_at: 1
train:
  steps: 500000
  batch: 16
  crop: 512
  source_share: 0.5
  mosaic: 1
  optimiser: sgd
  learning_rate: 0.125
  drop_at: 0.8 # After 400,000 steps.
  frozen_layers: 0
dab:
  alignment: 0.099
  suppression: 0.099
