"""Fine-tuning ImageNet's weights on galaxies, in stages that each end in a checkpoint."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from astro_morphnet.features.cutout.view import RENDERING
from astro_morphnet.schemes import STAGES

from . import network
from .examples import Examples, Source, label_names
from .samples import ATTRIBUTES, near, stage_likelihoods

BATCH = 48
#: Beside the type's loss; a label that does not ship gets ``OTHER_WEIGHT``.
SIDE_WEIGHTS = dict.fromkeys(ATTRIBUTES, 1.0) | {"bar": 1.5, "outer_ring": 2.0, "disturbed": 1.5}
OTHER_WEIGHT = 0.4


@dataclass(frozen=True)
class Stage:
    """The learning rate runs evenly between its two values.

    With ``taught``, the averaged network first types each galaxy as published, from several
    sides, and that answer joins the labels for every view of it. ``variety`` is that of
    `shown_through`.
    """

    steps: int
    rates: tuple[float, float]
    taught: bool = False
    variety: int = 3


class Trainer:
    def __init__(self, rows: pd.DataFrame, sources: list[Source | None]) -> None:
        self.examples, self.names = Examples(rows, sources), label_names(rows)
        self.side = torch.tensor(rows[[f"y_{n}" for n in self.names]].to_numpy(np.float32))
        self.side_weights = torch.tensor([SIDE_WEIGHTS.get(n, OTHER_WEIGHT) for n in self.names])
        self.staged = rows["T"].le(10).to_numpy()
        self.expert = np.nan_to_num(near(rows["T"], 0.55)) * self.staged[:, None]
        self.expert /= self.expert.sum(axis=1, keepdims=True) + 1e-12
        self.likelihood = stage_likelihoods(rows)
        self.likelihood[rows["T"].notna()] = 1
        self.galaxy = self.examples.is_galaxy & (rows["T"] != 11).to_numpy()
        self.nearby = rows["sample"].isin(["efigi_jpeg", "sdss_jpeg"]).to_numpy()
        self.targets, self.target_weights = self.expert, self.staged.astype(float)

        self.weights = network.pretrained(len(RENDERING), len(STAGES) + len(self.names))
        self.weights["head.b"][len(STAGES) :] = self.side.nanmean(0).logit(0.01)
        self.average = {name: array.clone() for name, array in self.weights.items()}
        groups = [
            {
                "params": [array.requires_grad_()],
                "weight_decay": 0.1 * (array.ndim == 2),
                "factor": 5 if "others" in name else 2 if "head" in name else 1,
            }
            for name, array in self.weights.items()
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)

    def run(self, stages: list[Stage], folder: Path) -> dict[str, np.ndarray]:
        """Give the running average of the weights. A stage with a checkpoint is not repeated."""
        for index, stage in enumerate(stages):
            path = folder / f"stage{index}.pt"
            if not path.exists():
                self._train(stage, seed=index)
                state = (self.weights, self.average, self.optimizer.state_dict())
                torch.save((*state, self.targets, self.target_weights), path)
            saved = torch.load(path, weights_only=False)
            weights, self.average, optimizer, self.targets, self.target_weights = saved
            self.optimizer.load_state_dict(optimizer)
            for name, array in weights.items():
                self.weights[name].data.copy_(array.data)
        self.examples.variety = 3
        return {name: array.numpy() for name, array in self.average.items()}

    def _train(self, stage: Stage, seed: int) -> None:
        rng = np.random.default_rng(seed)
        torch.manual_seed(seed)
        self.examples.forget()
        self.examples.variety = stage.variety
        if stage.taught:
            self._teach()
        for step, rate in enumerate(np.linspace(*stage.rates, stage.steps)):
            rows, pixels, rendering, published = self.examples.batch(BATCH, rng)
            logits = network.forward(self.weights, pixels, rendering, drop_path=0.15)
            self.optimizer.zero_grad()
            self._loss(logits, rows, published).backward()
            torch.nn.utils.clip_grad_norm_(self.weights.values(), 5.0, foreach=True)
            for group in self.optimizer.param_groups:
                group["lr"] = rate * group["factor"]
            self.optimizer.step()
            if step % 5 == 4:
                for name, array in self.average.items():
                    array.lerp_(self.weights[name].detach(), 0.015)

    def _loss(self, logits: torch.Tensor, rows: np.ndarray, published: np.ndarray) -> torch.Tensor:
        targets, weights, likelihood, stages = (
            torch.tensor(array, dtype=torch.float32)
            for array in (
                self.targets[rows],
                self.target_weights[rows],
                self.likelihood[rows],
                STAGES,
            )
        )
        logs = logits[:, : len(STAGES)].log_softmax(1)
        miss = functional.huber_loss(
            logs.exp() @ stages, targets @ stages, reduction="none", delta=2
        )
        typed = weights * (0.5 * miss - (targets * logs).sum(1))
        lesser = -0.7 * (logs + likelihood.log()).logsumexp(1)

        side = self.side[rows]
        # Whether features show depends on the view, unlike whether there is a bar.
        side[~published, ATTRIBUTES.index("featured")] = torch.nan
        errors = functional.binary_cross_entropy_with_logits(
            logits[:, len(STAGES) :], side.nan_to_num(), reduction="none"
        )
        return (typed + lesser + (errors * ~side.isnan()) @ self.side_weights).mean()

    @torch.no_grad()
    def _teach(self) -> None:
        sources = self.examples.sources
        rows = np.flatnonzero(self.galaxy & [source is not None for source in sources])
        answers = np.zeros_like(self.expert)
        for chunk in np.array_split(rows, len(rows) // BATCH):
            for turn, warp in (0, 1), (0, (-1, 1)), (2, 1):
                views = (sources[row].view(turn, warp=warp) for row in chunk)
                logits = network.forward(self.average, *map(np.stack, zip(*views, strict=True)))
                answers[chunk] += logits[:, : len(STAGES)].softmax(1).numpy() / 3
        answers *= self.likelihood
        answers /= answers.sum(axis=1, keepdims=True) + 1e-12
        self.targets = np.where(self.staged[:, None], 0.7 * self.expert + 0.3 * answers, answers)
        self.target_weights = np.zeros(len(answers))
        self.target_weights[rows] = np.where(self.staged, 1, np.where(self.nearby, 0.6, 0.3))[rows]
