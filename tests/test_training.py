from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from torchface import training


@pytest.mark.parametrize("fails", [False, True])
def test_the_callers_gpu_stays_selected(fails, monkeypatch):
    selected = [0]

    def exchange(index):
        selected.append(index)
        return selected[-2]

    def fit(*_, **__):
        exchange(1)  # as Lightning does when it sets its device up
        if fails:
            raise MemoryError

    trainer = SimpleNamespace(strategy=SimpleNamespace(root_device=torch.device("cuda", 1)), fit=fit)
    monkeypatch.setattr(training, "Trainer", lambda **_: trainer)
    monkeypatch.setattr(torch.cuda, "_exchange_device", exchange)
    monkeypatch.setattr(torch.cuda, "_maybe_exchange_device", exchange)
    rows = torch.ones(2, 2)
    with pytest.raises(MemoryError) if fails else nullcontext():
        training.descend(torch.dist, rows, rows, [rows], training.Schedule("sgd", 0.1, 1, 0, 0), {})
    assert selected[-2:] == [1, 0]
