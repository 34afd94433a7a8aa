# DAGTL-IC on Office-31, as in the paper's section 4.2.
# benchmarks/office31.py measures a much shorter schedule; this one has not been run.
method: dagtl
data:
  transductive: true # The protocol adapts on the target's images and scores the same ones.
model:
  kind: classifier
  backbone: timm/resnet50.tv_in1k
  width: 512
train:
  steps: 4400 # 100 passes over the largest domain.
  batch: 128
  source_share: 0.5
  optimiser: sgd
  learning_rate: 0.001
  backbone_rate: 0.1
  drop_at: 1
dagtl:
  alignment: 0.8
