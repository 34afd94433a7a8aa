"""Every setting of a run."""

import math
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from relens.inference.bundle import Task
from relens.times import Moment, Span, Zone

Fraction = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=64, le=4096, multiple_of=32)]
Polygon = Annotated[list[tuple[Fraction, Fraction]], Field(min_length=3)]
DAB_SIZES = {"dab-n": (16, 0.33), "dab-s": (32, 0.33), "dab-m": (48, 0.67), "dab-l": (64, 1.0), "dab-x": (80, 1.33)}
"""The backbones of DAB's Table 7, each as the channels of its stem and the depth of its stages."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class DataConfig(Section):
    frames: PositiveInt = 400
    """The most frames to take from the footage."""
    burst: PositiveInt = 2
    """Frames in each run of consecutive frames."""
    max_skipped: Fraction = 0.2
    """The run stops when more than this share of an input's files cannot be read."""
    classes: dict[str, str | None] = {}
    """Renames classes in the source and the holdout. Two names may map to one; null drops a class."""
    segments: PositiveInt = 32
    """The most video files to take them from."""
    since: Moment | None = None
    """Leave out footage from before this: a date, a time, or an age such as `7d` or `12h`."""
    until: Moment | None = None
    """Leave out footage from this moment on."""
    exclude: list[Span] = []
    """Leave out footage in these spans, each `START/END`: two moments, or two times of every day."""
    timezone: Zone = "UTC"
    """Of times that state none, here and in files' names."""
    replay: Annotated[float, Field(ge=0, le=1)] = 0.5
    """Older frames that a retraining replays, as a share of `data.frames`."""
    transductive: bool = False
    """Let the holdout's images be in the footage, as Office-31's protocol does. Never for a camera."""


class ModelConfig(Section):
    kind: Literal["one-stage", "faster-rcnn", "ssd", "classifier"] = "one-stage"
    """The network. A source of class folders makes it `classifier`."""
    backbone: str = "timm/resnet18.a1_in1k"
    """A timm model's name on the Hugging Face hub, or one of DAB's sizes from `dab-n` to `dab-x`."""
    pretrained: bool = True
    """Start from the backbone's published weights. DAB's sizes have none."""
    width: PositiveInt = 96
    """Channels in the pyramid and the head, or in a classifier's bottleneck."""
    size: Side = 640
    """Frames are scaled until their longer side has this many pixels. A classifier makes them square."""

    @property
    def task(self) -> Task:
        return "classify" if self.kind == "classifier" else "detect"

    @property
    def pretrained_backbone(self) -> str | None:
        return self.backbone if self.pretrained and self.backbone not in DAB_SIZES else None


class Schedule(Section):
    steps: PositiveInt
    """Optimiser steps."""
    batch: PositiveInt = 16
    """Crops in a step, over all processes."""
    crop: Side = 256
    """Side of the square crops that training sees, in pixels."""
    mosaic: Fraction = 0
    """The share of crops that are mosaics of four frames."""
    optimiser: Literal["adamw", "sgd"] = "adamw"
    """AdamW with a weight decay of 0.05, or the papers' SGD with a momentum of 0.9 and a weight decay of 0.0005."""
    learning_rate: PositiveFloat = 1e-3
    """The peak learning rate."""
    backbone_rate: PositiveFloat = 1
    """The backbone's learning rate, as a multiple of the rest's."""
    drop_at: Fraction | None = None
    """The share of the steps after which the learning rate drops to a tenth. Null makes it fall as a cosine."""
    processes: PositiveInt | None = None
    """DDP processes. Null means one for each GPU, or one on a CPU."""
    compile: bool = False
    """Run the objective through `torch.compile`, with CUDA graphs on a GPU. It needs a C++ compiler."""

    def crops(self) -> tuple[int, ...]:
        """The crops in a step from each domain, source first."""
        return (self.batch,)

    @model_validator(mode="after")
    def _has_crops_for_every_process(self) -> Self:
        if min(self.crops()) < (self.processes or 1):
            raise ValueError(f"a batch of {self.batch} is too small to give every process a crop of each domain")
        return self


class AdaptSchedule(Schedule):
    source_share: Annotated[float, Field(gt=0, lt=1)] = 0.25
    """The share of each batch that comes from the labelled source."""
    frozen_layers: NonNegativeInt | None = None
    """Backbone layers to freeze. Null lets τ decide, but `auto` freezes all of a classifier's."""
    vehicle_pixels: NonNegativeInt = 32
    """If the median labelled vehicle's side is less, the input grows, up to twice `model.size`. 0 keeps the size."""

    def crops(self) -> tuple[int, ...]:
        sources = math.ceil(self.batch * self.source_share)
        return sources, self.batch - sources


class LabellerConfig(Section):
    model: str | None = "facebook/detr-resnet-50"
    """The detector that labels the footage for `auto`, as `--labeller` takes it. Null turns it off."""
    size: Side = 960
    """The longer side of the frames that the labeller and the baseline are given."""
    source_frames: PositiveInt = 150
    """Labelled source frames on which their classes are matched to yours."""


class DabConfig(Section):
    teacher_share: Fraction = 0.4
    """The teacher's share of the vote on each box. The source model has the rest."""
    teacher_score: Fraction = 0.35
    """Boxes whose vote reaches this become labels."""
    teacher_weight: NonNegativeFloat = 0.3
    """The weight of the loss on those labels."""
    alignment: NonNegativeFloat = 0.099
    """λ, the weight of the feature alignment branch. 0 turns it off."""
    suppression: NonNegativeFloat = 0.099
    """μ, the weight of the feature suppression branch. 0 turns it off."""
    order: Annotated[int, Field(ge=0, le=15)] = 4
    """The highest power in the Gaussian kernel's feature map."""


class DagtlConfig(Section):
    alignment: NonNegativeFloat = 0.1
    """λ, the weight of the JS distances."""
    images: bool = True
    """Align whole images: the image-level term of a detector, or the only term of a classifier."""
    objects: bool = True
    """Align a detector's objects."""
    class_weights: bool = True
    """Weigh each class's loss by its rarity in the source."""


class GateConfig(Section):
    min_map50: Fraction = 0.2
    """The least mAP50 on the holdout."""
    min_accuracy: Fraction = 0.5
    """A classifier's least accuracy on the holdout."""
    min_gain: Fraction = 0.01
    """The least gain in mAP50 or accuracy over the served model or, for a new camera, over the source model."""
    min_estimated_gain: Fraction = 0.03
    """With no holdout, the least gain in agreement with the model-made labels of the reserved footage."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] | None = 0.99
    """How sure the gate must be that a gain or a loss is not chance. Null takes each at face value."""
    min_precision: Fraction = 0.2
    """A detector's least precision at its stored thresholds."""
    min_recall: Fraction = 0.2
    """A detector's least recall at its stored thresholds."""
    max_class_loss: Fraction = 0.05
    """The most that a class may lose against the best version so far."""
    max_source_loss: Fraction = 0.1
    """The most that a sample of the source may lose against that version."""
    baseline: str | None = None
    """A detector that the candidate must also beat, as `--baseline` takes it."""
    int8: bool = True
    """Serve a one-stage detector in INT8, if that is within one point of its float form."""


class Toleration(Section):
    key: str | None = None
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None


class ClusterConfig(Section):
    image: str = "relens-pipeline:latest"
    """The container image of every step."""
    namespace: str = "kubeflow"
    """Where the runs and their training jobs go."""
    token_file: str | None = None
    """A file on your machine with a bearer token for the KFP host. `RELENS_KFP_TOKEN` gives one directly."""
    service_account: str = "relens-pipeline"
    """The steps' service account."""
    s3_endpoint: Annotated[str, Field(pattern=r"^https?://[^/@]+/?$")] | None = None
    """The S3 server as pods reach it. Null means your own `AWS_ENDPOINT_URL`."""
    s3_secret: str = "relens-s3"
    """The Kubernetes secret that holds `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`."""
    ca_config_map: str | None = None
    """A ConfigMap whose `ca.crt` signs the S3 server's certificate."""
    gpus: NonNegativeInt = 0
    """GPUs on each training node. With any, a run on the cluster takes the `gpu` preset."""
    cpus: PositiveInt = 4
    """Cores for each step that runs a model, and for each training node."""
    memory_gib: PositiveInt = 16
    """Memory for the same."""
    tolerations: list[Toleration] = []
    """For the pods that hold GPUs or train, each with Kubernetes' `key`, `operator`, `value` and `effect`."""
    scheduler: Literal["local", "kubernetes", "slurm"] = "local"
    """Where TorchX trains: inside the train step, as a Volcano job, or through Slurm."""
    nodes: PositiveInt = 1
    """Training nodes."""
    queue: str | None = None
    """Volcano's queue, or Slurm's partition. Null means the default one."""


class Config(Section):
    method: Literal["auto", "dab", "dagtl", "source-only"] = "auto"
    """How to adapt."""
    seed: NonNegativeInt = 0
    """Seeds the weights, the crops and their augmentation."""
    threshold: Fraction | None = None
    """The least score of a served box. Null fits each class's to the labeller's labels, or takes 0.4 without them."""
    ignore: list[Polygon] = []
    """Zones that training, the gate and serving leave out: polygons of [x, y], in shares of the width and height."""
    from_source: bool = False
    """Start again from the source model and all the footage, and not from the served model and what is new."""
    promote: bool = True
    """Serve a model that passes the gate. False leaves that to `relens models promote`."""
    checkpoint_seconds: PositiveFloat = 60
    """How often training saves its state, to resume from."""
    pictures: bool = True
    """Show frames in the report."""
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    source: Schedule = Schedule(steps=1500)
    train: AdaptSchedule = AdaptSchedule(steps=1000)
    labeller: LabellerConfig = LabellerConfig()
    dab: DabConfig = DabConfig()
    dagtl: DagtlConfig = DagtlConfig()
    gate: GateConfig = GateConfig()
    cluster: ClusterConfig = ClusterConfig()

    @property
    def active_labeller(self) -> str | None:
        return self.labeller.model if self.method == "auto" and self.model.task == "detect" else None

    @model_validator(mode="after")
    def _method_suits_the_model(self) -> Self:
        kind = self.model.kind
        if (self.method == "dab" and kind != "one-stage") or (self.method == "auto" and kind in ("faster-rcnn", "ssd")):
            raise ValueError(f"{self.method} cannot train model.kind={kind}; use --method dagtl")
        if kind == "classifier" and (self.ignore or self.gate.baseline):
            raise ValueError("ignore zones and a baseline are for detectors, and this is a classifier")
        return self
