"""What the exporting and the checking agree on."""

STEPS, RATE = 5, 0.05

# The two exporters as they come, and with the arguments that weft's messages recommend.
WAYS = {
    "default": {"dynamo": True},
    "torchscript": {"dynamo": False},
    "unoptimized": {"dynamo": True, "optimize": False},
    "unfolded": {"dynamo": False, "do_constant_folding": False},
}
