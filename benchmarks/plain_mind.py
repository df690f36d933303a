"""MIND's objective in plain PyTorch. It shares no code with the solver that it is compared with."""

import math
import time
from pathlib import Path

import torch
from torch import Tensor, nn

import mindx
from benchmarks.meters import Run
from mindx.models.schedules import PaperSchedule

BUDGET = 0.1


class Gates(nn.Module):
    """On whole features, on their periods or on their trends, centred on the training mean."""

    def __init__(self, x: Tensor, transform: str) -> None:
        super().__init__()
        self.centre, steps = x.mean(dim=(0, 1)), x.shape[1]
        self.transform, parts = transform, 1 if transform == "gates" else 4
        self.period = nn.Buffer(torch.arange(steps) * parts // steps)
        self.basis = torch.linalg.qr(torch.linalg.vander(torch.linspace(-1, 1, steps), N=3))[0]
        self.gates = nn.Parameter((1 + 0.02 * torch.randn(x.shape[2], parts)).clamp(0, 1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        gates, x = self.gates.T, x - self.centre
        self.gates.data.clamp_(0, 1)
        if self.transform != "trends":
            return self.centre + gates[self.period] * x, gates.mean()
        trends = self.basis @ ((gates[:3] - gates[3]) * (self.basis.T @ x))
        return self.centre + gates[3] * x + trends, gates.mean()


class Residual(nn.Module):
    """The paper's network, starting as the identity. The penalty is the mean correlation."""

    def __init__(self, x: Tensor, transform: str) -> None:
        super().__init__()
        d, self.varies = x.shape[2], x.std(dim=(0, 1)) > 0
        self.blocks = nn.ModuleList()
        for _ in range(2):
            first, second = (
                nn.Conv1d(d, 3 * d, 5, padding=2, bias=False),
                nn.Conv1d(3 * d, d, 5, padding=2),
            )
            nn.init.zeros_(second.weight), nn.init.zeros_(second.bias)
            self.blocks.append(nn.Sequential(first, nn.BatchNorm1d(3 * d), nn.ReLU(), second))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        after = x
        for block in self.blocks:
            after = after + block(after.mT).mT
        pair = (own.flatten(0, 1) - own.mean(dim=(0, 1)) for own in (x, after))
        return after, torch.cosine_similarity(*pair, dim=0)[self.varies].mean()


class Objective:
    """W1 + λ penalty."""

    def __init__(
        self, model: Path, cohort: Path, transform: str, frozen: bool, device: str = "cpu"
    ) -> None:
        self.model = mindx.load_classifier(model).requires_grad_(not frozen).to(device)
        if device == "cuda":  # cuDNN has no backward pass in eval mode.
            self.model.lstm.train()
        rows = mindx.load_cohort(cohort)
        self.train, self.val = (rows.labelled(split)[0].to(device) for split in ("train", "val"))
        form = Residual if transform == "residual" else Gates
        self.form = form(self.train, transform).to(device)
        self.val_risk, centre = self.risk(self.val), self.train.mean(dim=(0, 1))
        self.closed = self.risk(centre.expand_as(self.train[:1]))
        self.limit = BUDGET * (self.val_risk - self.closed).abs().mean().item()

    @torch.no_grad()
    def risk(self, x: Tensor) -> Tensor:
        return torch.cat([self.model(part) for part in x.split(100)]).sigmoid()

    def terms(self, x: Tensor, risk: Tensor) -> tuple[Tensor, Tensor]:
        changed, penalty = self.form.train()(x)
        return (self.model(changed).sigmoid() - risk).abs().mean(), penalty

    @torch.no_grad()
    def on_validation(self) -> tuple[float, float]:
        """The share of the budget spent, and the penalty."""
        changed, penalty = self.form.eval()(self.val)
        return (self.risk(changed) - self.val_risk).abs().mean().item() / self.limit, penalty.item()

    def scores(self) -> Tensor | None:
        return (
            self.form.gates.detach().clamp(0, 1).flatten().cpu().numpy()
            if isinstance(self.form, Gates)
            else None
        )


def steered(
    model: Path, cohort: Path, transform: str, steps: int, seed: int = 0, device: str = "cpu"
) -> Run:
    """Projected Adam with λ steered to the budget, on frozen weights and a cached f(x).

    At 250 steps it is the solver of the specification. At many more it is the reference, and finds
    the λ that the paper's schedule is handed.
    """
    torch.manual_seed(seed)
    objective = Objective(model, cohort, transform, frozen=True, device=device)
    x, is_quick = objective.train, steps <= 250
    risk = objective.risk(x)
    limit = BUDGET * (risk - objective.closed).abs().mean()
    rate, betas = (0.1, (0.5, 0.999)) if is_quick else (0.03, (0.9, 0.999))
    optimizer = torch.optim.Adam(objective.form.parameters(), rate, betas)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    proportional, gain = (2, 0.05) if is_quick else (0.5, 0.02)
    started, integral, multipliers = time.perf_counter(), 1.0, []
    for _ in range(steps):
        rows = torch.randint(len(x), (100,), device=device)
        moved, penalty = objective.terms(x[rows], risk[rows])
        slack = max(-1, 1 - (moved / limit).item())
        integral += gain * slack
        multipliers.append(math.exp(integral + proportional * slack))
        _step(optimizer, moved / limit + multipliers[-1] * penalty)
        cosine.step()
    reached, late = objective.on_validation(), multipliers[-steps // 4 :]
    found = {"reached": reached, "scores": objective.scores(), "multiplier": sum(late) / len(late)}
    return Run(time.perf_counter() - started, found=found)


def paper_schedule(
    model: Path, cohort: Path, transform: str, multiplier: float, seconds: float
) -> Run:
    """To its own stop, or for `seconds`. `multiplier` weighs the penalty against the budget."""
    torch.manual_seed(0)
    objective, schedule = Objective(model, cohort, transform, frozen=False), PaperSchedule()
    optimizer = schedule.start(objective.form.parameters(), 0)
    started, epochs = time.perf_counter(), []
    while not schedule.finished and time.perf_counter() - started < seconds:
        for rows in torch.randperm(len(objective.train)).split(schedule.batch_size):
            moved, penalty = objective.terms(x := objective.train[rows], objective.risk(x))
            _step(optimizer, moved + multiplier * objective.limit * penalty)
        spent, penalty = objective.on_validation()
        schedule.after_epoch(spent + multiplier * (penalty + (transform == "residual")))
        epochs.append((time.perf_counter() - started, (spent, penalty)))
    best = min((own for _, own in epochs), key=lambda own: own[0] + multiplier * own[1])
    found = {"reached": best, "scores": objective.scores(), "epochs": epochs}
    return Run(epochs[-1][0], is_cut_off=not schedule.finished, found=found)


def _step(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
