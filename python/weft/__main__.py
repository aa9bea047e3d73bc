"""usage: python -m weft SCRIPT [ARGUMENT...]
       python -m weft -m MODULE [ARGUMENT...]

Runs Python with those arguments. In it and in its children, `import onnxruntime` gives weft."""

import os
import sys

from weft._replace import STAND_IN

if __name__ == "__main__":
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        print(__doc__, file=sys.stdout if sys.argv[1:] else sys.stderr)
        sys.exit(0 if sys.argv[1:] else 2)
    if sys.flags.ignore_environment:
        sys.exit("weft: the launcher needs PYTHONPATH, which -E and -I turn off")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [STAND_IN, os.environ.get("PYTHONPATH")]))
    own_flags = sys.orig_argv[1 : -len(sys.argv)]
    os.execv(sys.executable, [sys.executable, *(flag for flag in own_flags if flag != "-m"), *sys.argv[1:]])
