from weft import InferenceSession
from weft.binding import IOBinding, OrtValue

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]
