"""The paper's LSTM."""

from torch import Tensor, nn

from mindx.models.classifier import Classifier


class LSTMClassifier(Classifier):
    """Reads the last hidden state."""

    architecture = "lstm"

    def build(
        self, features: int, steps: int, width: int = 200, layers: int = 2, dropout: float = 0.2
    ) -> None:
        # In bfloat16, a memory cannot take in less than 1/256 of what it holds.
        self.trains_in_bfloat16 = steps <= 128
        self.dropout = nn.Dropout(dropout)
        self.lstm = nn.LSTM(features, width, layers, batch_first=True)
        self.head = nn.Linear(width, 1)
        # Chrono initialisation (Tallec and Ollivier, 2018): memories start as long as a stay.
        for level in range(layers):
            write, forget, _, _ = getattr(self.lstm, f"bias_ih_l{level}").chunk(4)
            write.copy_(-forget.uniform_(1, max(steps - 1, 1)).log_())

    def forward(self, x: Tensor) -> Tensor:
        _, (hidden, _) = self.lstm(self.dropout(x))
        logit: Tensor = self.head(self.dropout(hidden[-1]))
        return logit.squeeze(-1)
