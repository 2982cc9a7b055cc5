import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torchface.functional.chunking import in_chunks, memory_budget


@given(st.integers(0, 20), st.integers(1, 200))
def test_any_budget_gives_the_whole_result(rows, budget):
    a, b = torch.arange(3.0 * rows).view(rows, 3), torch.arange(rows)[:, None]
    sizes = []

    def add(x, y):
        sizes.append(len(x))
        return x + y

    with memory_budget(budget):
        assert torch.equal(in_chunks(add, a, b, row_bytes=12), a + b)
    assert max(sizes) <= max(1, budget // 12)


def test_gradients_pass_through():
    with memory_budget(16):
        x = torch.linspace(-1, 1, 5, dtype=torch.float64, requires_grad=True)
        assert torch.autograd.gradcheck(lambda x: in_chunks(torch.sin, x, row_bytes=8), x)


def test_a_large_result_is_an_ordinary_tensor():
    x = torch.arange(5.0, requires_grad=True)
    result = in_chunks(lambda x: x[:, None].expand(-1, 2**19), x, row_bytes=2**23)
    result.mean(1).square().sum().backward()
    assert torch.equal(x.grad, 2 * x.detach())


def needs_room_for(most, error=torch.OutOfMemoryError):
    def square(x):
        if len(x) > most:
            raise error
        return x * x

    return square


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError, RuntimeError("MPS backend out of memory (MPS allocated: 9 GiB")]
)
def test_running_out_of_memory_shrinks_the_chunk(error):
    x = torch.arange(100)
    assert torch.equal(in_chunks(needs_room_for(7, error), x, row_bytes=1), x * x)


def test_another_error_is_not_tried_again():
    with pytest.raises(RuntimeError, match="shapes"):
        in_chunks(needs_room_for(7, RuntimeError("shapes differ")), torch.arange(100), row_bytes=1)


def test_one_row_that_does_not_fit_is_an_error():
    with pytest.raises(torch.OutOfMemoryError):
        in_chunks(needs_room_for(0), torch.arange(5), row_bytes=1)


def test_a_function_can_fill_the_result_itself():
    room = torch.zeros(5)
    with memory_budget(16):
        result = in_chunks(lambda rows, out: torch.square(rows, out=out), torch.arange(5.0), row_bytes=8, out=room)
    assert result is room
    assert room.tolist() == [0, 1, 4, 9, 16]
