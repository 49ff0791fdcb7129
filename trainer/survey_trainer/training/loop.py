"""The training loop, as a Lightning module."""

import io
import logging
import os
import pickle
import warnings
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
from survey_trainer.training.optimising import Optimisation

RESUME_NAME = "resume.ckpt"


@dataclass(frozen=True, slots=True)
class Plan:
    """What a network is trained on, how, and for how long."""

    example: Callable[[int], Example]
    """Makes the example with a given number. The numbers run on through the epochs."""
    examples_per_epoch: int
    epochs: int
    batch_size: int
    optimisation: Optimisation
    validate: Callable[[FasterRCNN], float]
    seed: int


@dataclass
class _Epoch(Dataset[Example]):
    example: Callable[[int], Example]
    numbers: range

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Example:
        return self.example(self.numbers[index])


class _Float32Conv2d(torch.nn.Conv2d):
    """A convolution that stays in float32 when the others use bfloat16."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


class Training(lightning.LightningModule):
    def __init__(self, network: FasterRCNN, plan: Plan) -> None:
        super().__init__()
        self.network = network.train()
        self.plan = plan
        self.history: list[float] = []

    def on_fit_start(self) -> None:
        if self.device.type != "cpu":
            return
        # On a CPU, a depthwise convolution's gradient is far slower in bfloat16.
        for module in self.network.modules():
            if type(module) is torch.nn.Conv2d and module.groups > 1:
                module.__class__ = _Float32Conv2d

    def train_dataloader(self) -> DataLoader[Example]:
        first = self.current_epoch * self.plan.examples_per_epoch
        numbers = range(first, first + self.plan.examples_per_epoch)
        workers = 0  # On a CPU, the network needs every core itself.
        if self.device.type == "cuda":
            workers = min(8, (os.cpu_count() or 1) // self.trainer.num_devices)
        return DataLoader(
            _Epoch(self.plan.example, numbers),
            self.plan.batch_size,
            num_workers=workers,
            collate_fn=list,
        )

    def on_train_batch_start(self, batch: object, batch_idx: int) -> None:
        """Seeds by the step, so that a resumed run draws what an unbroken one would."""
        torch.manual_seed(hash((self.plan.seed, self.global_step, self.global_rank)))

    def training_step(self, batch: Sequence[Example]) -> Tensor:
        images, targets = self.network.transform(
            [image / 255 for image, _ in batch], [target for _, target in batch]
        )
        # Only features are in 16 bits: box coordinates would lose whole pixels.
        with torch.autocast(
            self.device.type, torch.bfloat16, enabled=_has_bfloat16(self.device)
        ):
            features = self.network.backbone(
                images.tensors.contiguous(memory_format=torch.channels_last)
            )
        floats = {name: maps.float() for name, maps in features.items()}
        if not self.plan.optimisation.rpn_takes_bfloat16:
            features = floats
        proposals, rpn_losses = self.network.rpn(images, features, targets)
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
        if self.plan.optimisation.should_stop(self.history):
            self.trainer.should_stop = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]

    def configure_optimizers(self) -> Any:
        steps = self.trainer.estimated_stepping_batches
        warm_up = max(1, min(150, steps // 10))

        def rate(step: int) -> float:
            warmed_up = min(1, (step + 1) / warm_up)
            return warmed_up * self.plan.optimisation.rate_factor(step / steps)

        optimiser = self.plan.optimisation.optimiser(self.network)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, rate)
        return {
            "optimizer": optimiser,
            "lr_scheduler": {"scheduler": schedule, "interval": "step"},
        }


def _has_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is native here. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class _DurableCheckpoints(TorchCheckpointIO):
    """Saves so that a kill leaves the previous epoch's state whole."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_durably(Path(path), buffer.getvalue())


def train(
    network: FasterRCNN, plan: Plan, folder: Path, devices: int | None, nodes: int
) -> bool:
    """Trains the network in place, resuming from `folder` if a run was begun there.

    Returns whether this is the first of the processes that trained.
    """
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    resume = folder / RESUME_NAME
    accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    training = Training(network, plan)
    averaging = []
    if plan.optimisation.averages_weights:
        processes = nodes * (devices or torch.cuda.device_count() or 1)
        steps = plan.epochs * plan.examples_per_epoch / plan.batch_size / processes
        averaging.append(EMAWeightAveraging(accelerator, decay=max(0, 1 - 6 / steps)))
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
    # Lightning skips this step for a run that resumes after its last epoch.
    for average in averaging:
        average.on_train_end(trainer, training)
    network.to(accelerator)  # Lightning leaves it on the CPU.
    return trainer.is_global_zero
