"""A simulated CUDA device: CPU tensors that say they are on it, and that keep CUDA's rules on mixing devices.

It shows where tensors lie, and takes the code's branches for a GPU. It says nothing of CUDA's kernels or rounding.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
DEVICE = torch.device("cuda", 99)  # no real card's number, so that constants cached by device stay apart

ANSWERS = {"device": DEVICE, "is_cuda": True, "is_cpu": False, "get_device": DEVICE.index}
INDEXING = {"__getitem__", "__setitem__"}
ACROSS_DEVICES = {"copy_", "data", "expand_as", "view_as", "__deepcopy__", "_has_compatible_shallow_copy_type"}


def on_device(tensor):
    """The mark is on the storage, so views and parameters share it."""
    return hasattr(tensor.untyped_storage(), "simulated")


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def place(result, there):
    for tensor in tensors(result) if there else ():
        tensor.untyped_storage().simulated = True
    return result


def move(tensor, *args, copy=False, **kwargs):
    """`Tensor.to`."""
    device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
    there = on_device(tensor) if device is None else device == DEVICE or any(map(on_device, tensors(args)))
    moved = tensor.to(dtype or tensor.dtype, copy=copy or there != on_device(tensor), memory_format=layout)
    return place(moved, there)


def check_indexing(tensor, index, value=None):
    """An index may lie on the CPU. Assigning to a slice is a copy, which may cross devices."""
    if not on_device(tensor) and any(on_device(part) and part.ndim for part in tensors(index)):
        raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
    if tensors(index):
        check_operands("index_put_", tensors([tensor, value]))


def check_operands(name, operands):
    """Beside a tensor on the device, the CPU may hold only a 0-dim operand that is neither joined nor written to."""
    if any(map(on_device, operands)):
        written = name.endswith("_") and not name.startswith("_") and not on_device(operands[0])
        if written or any(not on_device(tensor) and (tensor.ndim or name == "stack") for tensor in operands):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device, but found {DEVICE} and cpu")


class Accelerator(TorchFunctionMode):
    """Inside the block, and on its thread, `DEVICE` exists. Nothing is registered with torch, so nothing remains."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name in ("__get__", "__set__"):
            name = function.__self__.__name__
        if name == "to":
            return move(*args, **kwargs)
        if name == "cpu":
            return move(args[0], CPU)

        given = tensors((args, kwargs))
        there = any(map(on_device, given))
        if there and name in ANSWERS:
            return ANSWERS[name]
        if there and name in ("numpy", "__array__"):
            raise TypeError(f"can't convert {DEVICE} device type tensor to numpy")
        if name in INDEXING:
            check_indexing(*args)
        if name in ACROSS_DEVICES | INDEXING:
            there = on_device(args[0])
        else:
            check_operands(name, given)

        if kwargs.get("device") is not None and name != "_parse_to":
            there, kwargs["device"] = torch.device(kwargs["device"]) == DEVICE, CPU
            if name == "as_tensor":
                return move(function(*args, **kwargs), DEVICE if there else CPU)
        if there and kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        return place(function(*args, **kwargs), there)
