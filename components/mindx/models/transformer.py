"""The paper's Transformer."""

import math

import torch
from torch import Tensor, nn

from mindx.models.classifier import Classifier


class TransformerClassifier(Classifier):
    """A convolution, mapped positions, encoder layers, and the mean of each step's logit."""

    architecture = "transformer"
    trains_in_bfloat16 = True

    def build(
        self,
        features: int,
        steps: int,
        width: int = 50,
        heads: int = 5,
        layers: int = 2,
        dropout: float = 0.1,
    ) -> None:
        self.embed = nn.Conv2d(features, width, (1, 5), padding=(0, 2))
        self.positions = nn.Buffer(_sinusoids(steps, width), persistent=False)
        self.place = nn.Linear(width, width)
        blocks = [EncoderLayer(width, heads, dropout) for _ in range(layers)]
        self.encoder = nn.Sequential(*blocks, nn.LayerNorm(width))
        self.head = nn.Linear(width, 1)

    def forward(self, x: Tensor) -> Tensor:
        embedded = self.embed(x[:, None].permute(0, 3, 1, 2))[:, :, 0].mT
        encoded = self.encoder(embedded + self.place(self.positions))
        logit: Tensor = self.head(encoded.mean(dim=1))
        return logit.squeeze(-1)


class EncoderLayer(nn.Module):
    """As nn.TransformerEncoderLayer, whose CPU kernel takes twice as long on heads this narrow."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, nn.Dropout(dropout)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])

    def forward(self, x: Tensor) -> Tensor:
        # Each is (rows, heads, width / heads, steps): with the long axis last, products are fast.
        projected = self.project(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 4, 1)
        query, key, value = projected.contiguous()
        weights = ((query / math.sqrt(key.shape[2])).mT @ key).softmax(dim=-1)
        attended = (value @ weights.mT).flatten(1, 2).mT.contiguous()
        x = self.norms[0](x + self.dropout(self.merge(attended)))
        encoded: Tensor = self.norms[1](x + self.dropout(self.feed(x)))
        return encoded


def _sinusoids(steps: int, width: int) -> Tensor:
    angles = torch.arange(steps)[:, None] * 1e4 ** -(torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)[:, :width]
