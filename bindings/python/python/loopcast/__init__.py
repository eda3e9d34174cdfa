"""Runs plain sequential loops on vector lanes, cores and GPUs, and gives the sequential program's answer.

soft = loopcast.load("blur.c").blur(photo)
"""

from ._buffer import Buffer
from ._library import Device, Math, Module, builtin, builtins, devices, from_source, load
from ._native import VERSION, CheckError, CompileError, DeviceError, Error, Fence, Function, Launch, Outcome

__version__ = VERSION
del VERSION

__all__ = [
    "Buffer",
    "CheckError",
    "CompileError",
    "Device",
    "DeviceError",
    "Error",
    "Fence",
    "Function",
    "Launch",
    "Math",
    "Module",
    "Outcome",
    "builtin",
    "builtins",
    "devices",
    "from_source",
    "load",
]
