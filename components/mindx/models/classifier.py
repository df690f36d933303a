"""What the paper's three models share: a seeded start, and a form on disk."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import torch
from safetensors.torch import save_file
from torch import nn

from mindx.files import StrPath, write_json
from mindx.models.seeding import seeded


class Classifier(nn.Module, ABC):
    """(rows, steps, features) to one logit a row. `sizes` are the arguments of `build`."""

    architecture: ClassVar[str]
    returns_logits = True

    def __init__(self, features: int, steps: int, *, seed: int = 0, **sizes: Any) -> None:
        super().__init__()
        self._arguments = {"features": features, "steps": steps, **sizes}
        with seeded(seed, torch.device("cpu")), torch.no_grad():
            self.build(features, steps, **sizes)

    @abstractmethod
    def build(self, features: int, steps: int) -> None: ...

    def save(self, folder: StrPath) -> None:
        """Add model.json and model.safetensors to an existing folder."""
        weights = {name: own.cpu().contiguous() for name, own in self.state_dict().items()}
        save_file(weights, Path(folder) / "model.safetensors")
        described = {"architecture": self.architecture, **self._arguments}
        write_json(Path(folder) / "model.json", described)
