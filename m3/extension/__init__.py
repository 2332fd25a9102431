"""Consistent mapping: the local coordinates γ of new rows, and their leave-one-out form."""

from m3.extension._nystrom import nystrom_weights

__all__ = ["nystrom_weights"]
