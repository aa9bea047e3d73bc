import weft
from weft import session_options

Fail = RuntimeException = EPFail = weft.Error
InvalidArgument = InvalidGraph = InvalidProtobuf = weft.InvalidError
NoSuchFile = weft.FileError
NotImplemented = weft.UnsupportedError

ModelMetadata, NodeArg = weft.ModelMetadata, weft.Port
RunOptions, SessionOptions = weft.RunOptions, weft.SessionOptions
ExecutionMode, GraphOptimizationLevel = session_options.ExecutionMode, session_options.GraphOptimizationLevel
