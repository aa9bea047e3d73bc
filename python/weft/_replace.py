"""`import onnxruntime` finds weft once the folder stand_in/ is first on the path. Unlike an entry in
sys.modules, that also reaches submodules, package metadata and multiprocessing's workers."""

import os
import sys

STAND_IN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "stand_in")


def replace_onnxruntime() -> None:
    """From now on, `import onnxruntime` gives weft. Call it before the packages that import it."""
    loaded = sys.modules.get("onnxruntime")
    if loaded is not None and not hasattr(loaded, "weft_version"):
        raise RuntimeError("onnxruntime is already imported: call weft.replace_onnxruntime() before that")
    sys.path[:] = [STAND_IN, *(folder for folder in sys.path if folder != STAND_IN)]
