import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

import mindx
from mindx.models.architectures import load_classifier
from mindx.models.lstm import LSTMClassifier
from mindx.models.pgd import Attack
from mindx.models.quick import quickly
from mindx.models.schedules import OneCycle, PaperSchedule
from mindx.models.training import predict, train


def sturdy_and_fragile(rows, seed):
    """One noisy feature far apart by class, and four exact ones that a shift of 0.3 reverses."""
    generator = torch.Generator().manual_seed(seed)
    y = torch.arange(rows) % 2
    x = 0.05 * torch.randn(rows, 4, 5, generator=generator) + 0.15 * (2 * y - 1)[:, None, None]
    x[..., 0] = (2 * y - 1 + torch.randn(rows, generator=generator))[:, None]
    return x, y


def trained(attack=None, seed=0, device="cpu"):
    model = LSTMClassifier(5, 4, width=16, dropout=0.1, seed=seed).to(device)
    data = sturdy_and_fragile(1000, 0), sturdy_and_fragile(200, 1)
    return model, train(model, *data, schedule=OneCycle(12, 32, 0.01), attack=attack, seed=seed)


def test_the_attack_finds_the_worst_case_of_a_linear_model():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 1), nn.Flatten(0))
    x, y = torch.randn(50, 6), torch.arange(50.0) % 2
    worst = x + 0.1 * (1 - 2 * y)[:, None] * model[0].weight.sign()
    torch.testing.assert_close(Attack(0.1, steps=3)(model, x, y), worst)
    assert model[0].weight.grad is None


def test_the_attack_turns_round_where_one_step_would_overshoot():
    # The worst input is at 0.3, inside the ball, and a single step ends on its edge.
    x = torch.zeros(100, 1)
    attacked = Attack(1.0, steps=50)(lambda x: -((x[:, 0] - 0.3) ** 2), x, torch.zeros(100))
    assert (attacked - 0.3).abs().max() <= 0.05 + 1e-6


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_pgd_training_gives_up_fragile_features_and_withstands_the_attack(device):
    x, y = sturdy_and_fragile(1000, 2)
    regular, robust = (trained(attack, device=device)[0] for attack in (None, Attack(0.3, 3)))

    def auroc(model, attack=None):
        return roc_auc_score(y, predict(model, x, y, attack=attack))

    assert auroc(regular) > 0.99
    assert auroc(regular, Attack(0.3, 20)) < 0.3
    assert auroc(robust, Attack(0.3, 20)) > 0.75


def test_training_depends_on_its_seed_alone_and_keeps_the_best_epoch(tmp_path):
    before = torch.get_rng_state()
    model, history = trained()
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(3)
    assert trained()[1] == history != trained(seed=1)[1]

    model.save(tmp_path)
    x, y = sturdy_and_fragile(200, 1)
    loss = binary_cross_entropy_with_logits(predict(load_classifier(tmp_path), x, y), y.float())
    assert loss.item() == pytest.approx(min(history.val_loss))


@pytest.mark.gpu
def test_a_cnn_trains_to_the_same_weights_each_time_on_a_gpu():
    x = torch.randn(600, 60, 34, generator=torch.Generator().manual_seed(0))
    rows, models = (x, x[:, -1, 0] > 0), [mindx.CNNClassifier(34, 60).cuda() for _ in range(2)]
    for model in models:
        train(model, rows, rows, schedule=OneCycle(2))
    torch.testing.assert_close(*(model.state_dict() for model in models), rtol=0, atol=0)
    assert not torch.backends.cudnn.deterministic


def test_only_the_end_of_a_pgd_training_pays_for_a_strong_attack():
    steps = []

    class Counted(Attack):
        def __call__(self, model, x, y, **options):
            steps.extend([self.steps] * (len(x) == 50))
            return x

    rows = sturdy_and_fragile(100, 0), sturdy_and_fragile(20, 1)
    train(LSTMClassifier(5, 4, width=4), *rows, schedule=OneCycle(4, 50), attack=Counted(0.1, 7))
    assert steps == [1] * 6 + [7] * 2


@pytest.mark.parametrize("chance", [0, 0.1, 0.5, 1])
def test_quick_dropout_drops_cells_independently_and_keeps_the_mean(chance):
    torch.manual_seed(0)
    layer, x = nn.Dropout(chance), torch.ones(100_001, 5, requires_grad=True)
    with quickly(layer):
        found = layer(x)
        assert torch.equal(layer.eval()(x), x)
    dropped = (found == 0).double()
    torch.testing.assert_close(
        dropped.T @ dropped / len(x),
        chance**2 + (chance - chance**2) * torch.eye(5).double(),
        atol=0.006,
        rtol=0,
    )
    assert found.mean().item() == pytest.approx(float(chance < 1), abs=0.006)
    assert torch.equal(torch.autograd.grad(found.sum(), x)[0], found)


def test_a_model_keeps_float32_unless_it_says_otherwise():
    for model in (nn.Linear(5, 1), LSTMClassifier(5, 1000, width=4)):
        with quickly(model):
            assert model(torch.ones(2, 4, 5)).dtype == torch.float32


def test_overfitting_is_rolled_back():
    torch.manual_seed(0)
    noise = [(torch.randn(60, 4, 5), torch.arange(60) % 2) for _ in range(2)]
    model = LSTMClassifier(5, 4, width=32, dropout=0)
    history = train(model, *noise, schedule=OneCycle(60, 20, 0.02, 0))
    kept = binary_cross_entropy_with_logits(predict(model, *noise[1]), noise[1][1].float())
    assert kept.item() == pytest.approx(min(history.val_loss))
    assert history.val_loss[-1] > 1.5 * kept


def test_the_papers_schedule_halves_every_ten_flat_epochs_and_stops_below_5e_6():
    schedule, rates = PaperSchedule(), []
    optimizer = schedule.start([torch.zeros(1, requires_grad=True)], 1)
    while not schedule.finished:
        rates.append(optimizer.param_groups[0]["lr"])
        schedule.after_epoch(1.0)
    assert rates == [1e-3] + [1e-3 / 2**halvings for halvings in range(8) for _ in range(10)]
    assert optimizer.defaults["amsgrad"]


def test_a_loss_that_is_not_finite_stops_the_training():
    x, y = sturdy_and_fragile(20, 0)
    with pytest.raises(mindx.InputError, match="no longer finite"):
        train(LSTMClassifier(5, 4, width=4), (x * torch.nan, y), (x, y))
