"""The trained parts: a masked model and a selector, around any network."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor, nn

from mindx.errors import InputError, unknown
from mindx.models.fixed import FixedWeights
from mindx.models.quick import quickly
from mindx.models.seeding import seeded
from mindx.models.tasks import Task
from mindx.realx.backbone import Backbone
from mindx.realx.networks import NARROW_TABLE, Network, default_body, inherit, perceptron
from mindx.realx.rows import Rows, rows_per_pass
from mindx.realx.units import Units

# A module, a function that makes one, a pretrained backbone's name, or None for the default.
NetworkChoice = nn.Module | Callable[[], nn.Module] | str | None
Masking = Literal["uniform", "paper"]
AnyPart = TypeVar("AnyPart", bound="Part")

PAPER_NETWORK = "(the authors')"
OWN_NETWORK = "(own)"
_CPU = torch.device("cpu")


class Part(nn.Module):
    """A network with what is needed to call and to rebuild it."""

    def __init__(
        self, units: Units, task: Task, choice: Any, outputs: int, *, masking: Masking | None
    ) -> None:
        super().__init__()
        if masking not in (None, "uniform", "paper"):
            raise unknown("masking", str(masking), ("uniform", "paper"))
        self.units, self.task, self.outputs, self.masking = units, task, outputs, masking
        copies = 2 if masking == "uniform" else 1
        if not (choice is None or callable(choice) or isinstance(choice, str | dict)):
            raise InputError("The `evaluator` network must be a module, a function or a name.")
        self.described: Any = OWN_NETWORK if callable(choice) else choice
        if callable(choice):
            self.network = deepcopy(choice if isinstance(choice, nn.Module) else choice())
            return
        if choice is None:
            body = default_body(units, copies, outputs)
        elif choice == PAPER_NETWORK:
            body = perceptron(units.number.numel(), (200, 200), outputs, _relu_and_norm)
        else:
            body = Backbone(choice, units, copies, outputs)
            self.described = body.config
        self.network = Network(units, body, sees_mask=copies == 2)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def trains_in_bfloat16(self) -> bool:
        """Small networks would spend more on conversions than they save."""
        return self.described is None and self.units.number.numel() > NARROW_TABLE

    def _outputs(self, given: tuple[Tensor, ...], *allowed: int) -> Tensor:
        # A selector learns through a predictor in eval mode, which cuDNN's recurrent layers refuse.
        with quickly(self) if self.training else FixedWeights():
            outputs, rows = self.network(*given), len(given[0])
        shape = tuple(getattr(outputs, "shape", ()))
        if shape[:1] != (rows,) or outputs[0].numel() not in allowed:
            raise InputError(
                f"A network returns shape {shape}, and should return ({rows}, {allowed[0]})."
            )
        flat: Tensor = outputs.reshape(rows, -1).float()
        return flat


class MaskedModel(Part):
    """Predicts from the units that a mask keeps. The others are set to `fill`."""

    def __init__(self, units: Units, task: Task, choice: Any, masking: Masking) -> None:
        super().__init__(units, task, choice, task.outputs, masking=masking)
        self.fill = nn.Buffer(torch.zeros(units.number.shape))

    def forward(self, x: Tensor, kept: Tensor) -> Tensor:
        """`kept` is (rows, units) and may be fractional. A further first axis holds several."""
        mask = self.units.expand(kept.flatten(end_dim=-2).to(x.dtype))
        values = torch.lerp(self.fill, x, mask.view(-1, *x.shape)).flatten(end_dim=1)
        allowed = (
            (self.outputs, 1)
            if self.outputs == 2 and not self.task.is_multilabel
            else (self.outputs,)
        )
        return self._outputs((values, mask), *allowed).view(*kept.shape[:-1], -1)

    def log_likelihood(self, x: Tensor, targets: Tensor, kept: Tensor) -> Tensor:
        return self.task.log_likelihood(self(x, kept), targets)

    def random_masks(self, rows: int) -> Tensor:
        """Each row has its own rate, so that sparse masks are as familiar as dense ones."""
        rate = torch.rand(rows, 1, device=self.device) if self.masking == "uniform" else 0.5
        return torch.rand(rows, len(self.units), device=self.device) < rate

    @torch.no_grad()
    def scan(self, x: Tensor, kept: Tensor, rows: Tensor | None = None) -> Tensor:
        """Outputs on the CPU for `rows` of x, or all. `kept` has one mask for each of them."""
        chosen, size = torch.arange(len(x)) if rows is None else rows, rows_per_pass(self.units)
        parts = zip(chosen.split(size), kept.split(size), strict=True)
        self.eval()
        return torch.cat(
            [self(x[own].to(self.fill), mask.to(self.device)).cpu() for own, mask in parts]
        )


class Selector(Part):
    """Gives each unit a logit. A unit is selected if that is above 0."""

    def __init__(self, units: Units, task: Task, choice: Any, top: int | None = None) -> None:
        super().__init__(units, task, choice, len(units), masking=None)
        self.top, self.offset = top, nn.Buffer(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        logits = self._outputs((x,), self.outputs) - self.offset
        if self.top is None or self.training:
            return logits
        return logits - logits.topk(self.top + 1).values[:, -2:].mean(dim=1, keepdim=True)

    @torch.no_grad()
    def scan(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """Logits on the CPU for `rows` of x, or all."""
        self.eval()
        size = rows_per_pass(self.units)
        parts = x.split(size) if rows is None else (x[own] for own in rows.split(size))
        return torch.cat([self._alone(part.to(self.offset)).cpu() for part in parts])

    def _alone(self, x: Tensor) -> Tensor:
        logits: Tensor = self(x)
        # A batch's size changes the rounding, so a row with a close call is decided by itself.
        for row in (logits.abs().amin(dim=1) < 1e-4).nonzero()[:, 0].tolist():
            logits[row] = self(x[row : row + 1].clone())[0]
        return logits


def new_masked_model(rows: Rows, choice: NetworkChoice, masking: Masking) -> MaskedModel:
    with seeded(rows.seed, _CPU):
        model = MaskedModel(rows.units, rows.task, choice, masking)
    if masking == "uniform":
        model.fill.copy_(rows.scaling[0])
    return _scaled(model, rows)


def new_selector(
    rows: Rows, choice: NetworkChoice, top: int | None, trained: MaskedModel | None
) -> Selector:
    """A default network starts from the layers of a `trained` predictor, which knows the rows."""
    with seeded(rows.seed, _CPU):
        selector = _scaled(Selector(rows.units, rows.task, choice, top), rows)
    if trained and choice is None and trained.described is None:
        inherit(selector.network, trained.network)
    return selector


def _scaled(part: AnyPart, rows: Rows) -> AnyPart:
    if isinstance(part.network, Network) and part.described != PAPER_NETWORK:
        part.network.centre.copy_(rows.scaling[0])
        part.network.scale.copy_(rows.scaling[1])
    return part.to(rows.device)


def _relu_and_norm(width: int) -> nn.Module:
    return nn.Sequential(nn.ReLU(), nn.BatchNorm1d(width))
