"""Consistent mapping: the local coordinates γ of new rows, and their leave-one-out form.

There are two kinds of γ: `_kernel/`, the classifier's default, and `_nystrom`, normalised affinities. Both
fade with distance from the training rows (`_reach`). `_task` holds the classes that a kernel is tuned on.

The same mapping lets an estimator fit on some rows and map the rest. `_landmark_fit` does that, with rows
that `_landmarks` chooses, helped by `_landmark_rings`, as they pass by in `_blocks`.
"""

from m3.extension._kernel.model import KernelExtension, Setting
from m3.extension._nystrom import NystromExtension, nystrom_weights

__all__ = ["KernelExtension", "NystromExtension", "Setting", "nystrom_weights"]
