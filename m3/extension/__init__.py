"""Consistent mapping: the local coordinates γ of new rows, and their leave-one-out form."""

from m3.extension._kernel_extension import KernelExtension, Setting
from m3.extension._nystrom import NystromExtension, nystrom_weights

__all__ = ["KernelExtension", "NystromExtension", "Setting", "nystrom_weights"]
