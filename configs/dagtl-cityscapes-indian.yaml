# DAGTL-OD from Cityscapes to the Indian Vehicle data set, as in the paper's section 4.2.
# Add --set model.kind=ssd for SSD.
# Not reproduced: it has not been run on this data.
method: dagtl
data:
  frames: 2975
  classes: {person: null, rider: null, train: null}
model:
  kind: faster-rcnn
  backbone: timm/resnet50.tv_in1k
  width: 256
  size: 1216 # About 600 pixels on a Cityscapes frame's shorter side.
source:
  steps: 3700 # The paper has no separate source model; this one takes 20 passes.
  batch: 16
  crop: 608
  optimiser: sgd
  learning_rate: 0.001
  drop_at: 1
train:
  steps: 37200 # 100 passes over the source.
  batch: 16
  crop: 608
  source_share: 0.5
  optimiser: sgd
  learning_rate: 0.001
  drop_at: 0.6
dagtl:
  alignment: 0.4
