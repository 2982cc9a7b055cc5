"""The command line as users type it: paths and names quoted for Hydra's grammar, and implied choices added."""

import os
import re
from collections.abc import Collection, Mapping, Sequence

from hydra.core.override_parser.types import Quote, QuotedString

_MULTIRUN = ("-m", "--multirun")
_OUTPUT_FOLDERS = ("hydra.run.dir", "hydra.sweep.dir")
_OVERRIDE = re.compile(r"(\+{0,2}([\w.@/]+))=(.+)", re.DOTALL)
_QUOTED = re.compile(r"""(['"]).*\1""", re.DOTALL)
_ITEM = re.compile(r"""\s*('[^']*'|"[^"]*"|[^,]+?)\s*(?:,|$)""")
_OUTSIDE_GRAMMAR = re.compile(r"""[^\[{('"]*([^\x00-\x7f]|=)""")


def quote_arguments(arguments: Sequence[str], text: Collection[str] = ()) -> list[str]:
    """Quote the values of the options in `text`, and any other plain value with ``=`` or a non-ASCII letter in it.

    Commas separate values only in a ``[list]`` or with ``--multirun``, and never in the path of an existing file.

    Example:
        >>> quote_arguments(["-m", "root=Zoë,a=b", "seed=1,2"], text=["root"])
        ['-m', "root='Zoë','a=b'", 'seed=1,2']
    """
    if empty := [key for key in text if f"{key}=" in arguments]:  # as a path, it would mean the current folder
        raise ValueError(f"{empty[0]}= has no value")
    sweeping = any(argument in _MULTIRUN for argument in arguments)

    def quote(argument: str) -> str:
        if not (override := _OVERRIDE.fullmatch(argument)):
            return argument
        prefix, key, value = override.groups()
        if key in _OUTPUT_FOLDERS:
            return f"{prefix}={_quote_item(value)}"
        if key in text or _OUTSIDE_GRAMMAR.match(value):
            return f"{prefix}={_quote_value(value, sweeping)}"
        return argument

    flag_first = sorted(arguments, key=lambda argument: argument not in _MULTIRUN)  # argparse refuses it among options
    return [quote(argument) for argument in flag_first]


def add_implied(arguments: Sequence[str], implied: Mapping[str, str]) -> list[str]:
    """Put a choice before the first argument that starts with its pattern, unless that choice has been made.

    Example:
        >>> add_implied(["seed=1", "detector.search_size=900"], {"detector[.]": "detector=cascade"})
        ['seed=1', 'detector=cascade', 'detector.search_size=900']
    """
    result = list(arguments)
    for pattern, choice in implied.items():
        places = [place for place, argument in enumerate(result) if re.match(pattern, argument)]
        if places and not any(argument.lstrip("+").startswith(choice.partition("=")[0] + "=") for argument in result):
            result.insert(places[0], choice)
    return result


def _quote_value(value: str, sweeping: bool) -> str:
    if value == "null":
        return value
    if _exists(value):
        return _quote_item(value)
    if value.startswith("[") and value.endswith("]"):
        return f"[{_quote_items(value[1:-1])}]"
    return _quote_items(value) if sweeping else _quote_item(value)


def _quote_items(values: str) -> str:
    return ",".join(map(_quote_item, _ITEM.findall(values)))


def _quote_item(value: str) -> str:
    if _exists(value):
        value = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)  # part of a name, not an interpolation
    elif _QUOTED.fullmatch(value):
        return value
    return QuotedString(os.path.expanduser(value), Quote.single).with_quotes()  # noqa: PTH111


def _exists(value: str) -> bool:
    return os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111 (Path raises on overlong and odd names)
