"""The optimisation itself, as a Lightning module."""

import io
import logging
import math
import os
import pickle
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import (
    EMAWeightAveraging,
    ModelCheckpoint,
    RichProgressBar,
)
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.io import TorchCheckpointIO
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.models.detection import FasterRCNN

from survey.durable import write_durably
from survey.errors import SurveyError
from survey_trainer.training.crops import Example

RESUME_NAME = "resume.ckpt"


@dataclass(frozen=True, slots=True)
class Plan:
    """What a preset trains on, and for how long."""

    example: Callable[[int], Example]
    """By its number, which runs on through the epochs."""
    examples_per_epoch: int
    epochs: int
    batch_size: int
    validate: Callable[[FasterRCNN], float]
    seed: int
    paper_recipe: bool


@dataclass
class _Epoch(Dataset[Example]):
    example: Callable[[int], Example]
    numbers: range

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Example:
        return self.example(self.numbers[index])


class _Float32Conv2d(torch.nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


class Training(lightning.LightningModule):
    def __init__(self, network: FasterRCNN, plan: Plan) -> None:
        super().__init__()
        self.network, self.plan = network.train(), plan
        self.history: list[float] = []

    def on_fit_start(self) -> None:
        """On a CPU, a depthwise convolution's gradient takes up to ten times as long in bfloat16."""
        for module in self.network.modules() if self.device.type == "cpu" else ():
            if type(module) is torch.nn.Conv2d and module.groups > 1:
                module.__class__ = _Float32Conv2d

    def train_dataloader(self) -> DataLoader[Example]:
        count = self.plan.examples_per_epoch
        epoch = _Epoch(
            self.plan.example,
            range(self.current_epoch * count, (self.current_epoch + 1) * count),
        )
        # On a CPU the network needs every core, and a crop costs a tenth of what training on it does.
        workers = (
            min(8, (os.cpu_count() or 1) // self.trainer.num_devices)
            if self.device.type == "cuda"
            else 0
        )
        return DataLoader(
            epoch, self.plan.batch_size, num_workers=workers, collate_fn=list
        )

    def on_train_batch_start(self, batch: object, batch_idx: int) -> None:
        """Seeded by the step, so that a resumed run draws what an unbroken one would."""
        torch.manual_seed(hash((self.plan.seed, self.global_step, self.global_rank)))

    def training_step(self, batch: Sequence[Example]) -> Tensor:
        images, targets = self.network.transform(
            [image / 255 for image, _ in batch], [t for _, t in batch]
        )
        # Only features are in 16 bits: box coordinates would lose whole pixels.
        with torch.autocast(
            self.device.type, torch.bfloat16, enabled=_has_bfloat16(self.device)
        ):
            features = self.network.backbone(
                images.tensors.contiguous(memory_format=torch.channels_last)
            )
        floats = {name: maps.float() for name, maps in features.items()}
        proposals, rpn_losses = self.network.rpn(
            images, floats if self.plan.paper_recipe else features, targets
        )
        _, box_losses = self.network.roi_heads(
            floats, proposals, images.image_sizes, targets
        )
        losses = rpn_losses | box_losses
        loss = torch.stack(list(losses.values())).sum()
        if not loss.isfinite():
            raise SurveyError(
                f"training diverged at step {self.global_step}; try another --seed"
            )
        self.log_dict(losses, batch_size=len(batch))
        self.log("loss", loss, prog_bar=True, batch_size=len(batch))
        return loss

    def on_train_epoch_end(self) -> None:
        score = self.plan.validate(self.network) if self.trainer.is_global_zero else 0.0
        self.network.train()
        self.history.append(self.trainer.strategy.broadcast(score))
        self.log("valid_ap50", self.history[-1], prog_bar=True, sync_dist=True)
        self.trainer.should_stop |= self.plan.paper_recipe and paper_would_stop(
            self.history
        )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]

    def configure_optimizers(self) -> Any:
        steps = self.trainer.estimated_stepping_batches
        warm_up = max(1, min(150, steps // 10))

        def rate(step: int) -> float:
            decay = (
                1
                if self.plan.paper_recipe
                else 0.57 + 0.43 * math.cos(math.pi * step / steps)
            )
            return min(1, (step + 1) / warm_up) * decay

        optimiser = (
            _sgd(self.network) if self.plan.paper_recipe else _adamw(self.network)
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, rate)
        return {
            "optimizer": optimiser,
            "lr_scheduler": {"scheduler": schedule, "interval": "step"},
        }


def paper_would_stop(history: Sequence[float]) -> bool:
    """When an epoch's mAP falls below the mean of the five before it."""
    return len(history) > 5 and history[-1] < sum(history[-6:-1]) / 5


def _sgd(network: FasterRCNN) -> torch.optim.Optimizer:
    """The rates of torchvision's fine-tuning tutorial."""
    return torch.optim.SGD(
        network.parameters(), lr=0.005, momentum=0.9, weight_decay=5e-4
    )


def _adamw(network: FasterRCNN) -> torch.optim.Optimizer:
    body, groups = set(network.backbone.body.parameters()), defaultdict(list)
    for parameter in network.parameters():
        groups[
            2.5e-4 if parameter in body else 1.5e-3, 0.05 if parameter.ndim > 1 else 0.0
        ].append(parameter)
    settings = [
        {"params": members, "lr": rate, "weight_decay": decay}
        for (rate, decay), members in groups.items()
    ]
    return torch.optim.AdamW(settings, foreach=True)


def _has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class _DurableCheckpoints(TorchCheckpointIO):
    """A kill while saving must leave the previous epoch's state whole."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_durably(Path(path), buffer.getvalue())


def train(
    network: FasterRCNN, plan: Plan, folder: Path, devices: int | None, nodes: int
) -> bool:
    """Resumes from `folder` if it can. Returns whether this is the first of the processes that trained."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    resume = folder / RESUME_NAME
    # The edge preset ends on an average of the weights over about the last sixth of training.
    steps = (
        plan.epochs
        * plan.examples_per_epoch
        / plan.batch_size
        / nodes
        / (devices or torch.cuda.device_count() or 1)
    )
    accelerator, training = (
        "cuda" if torch.cuda.is_available() else "cpu",
        Training(network, plan),
    )
    averaging = (
        []
        if plan.paper_recipe
        else [EMAWeightAveraging(accelerator, decay=max(0, 1 - 6 / steps))]
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = lightning.Trainer(
            accelerator=accelerator,
            devices=devices or "auto",
            num_nodes=nodes,
            max_epochs=plan.epochs,
            gradient_clip_val=10,
            reload_dataloaders_every_n_epochs=1,
            logger=TensorBoardLogger(folder, "logs", version=""),
            log_every_n_steps=10,
            callbacks=[
                *averaging,
                ModelCheckpoint(folder, resume.stem, enable_version_counter=False),
                RichProgressBar(leave=True, console_kwargs={"stderr": True}),
            ],
            plugins=[_DurableCheckpoints()],
            enable_model_summary=False,
        )
        try:
            trainer.fit(
                training,
                ckpt_path=resume if resume.exists() else None,
                weights_only=True,
            )
        except pickle.UnpicklingError as error:
            raise SurveyError(
                f"{resume} holds more than weights, and was not loaded"
            ) from error
    for (
        average
    ) in averaging:  # Lightning skips this for a run that resumes after its last epoch.
        average.on_train_end(trainer, training)
    return trainer.is_global_zero
