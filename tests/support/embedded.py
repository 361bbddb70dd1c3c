"""The embedded model for tests that need real inference but no good answers."""

SMALL_REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = f"local:{SMALL_REPOSITORY}"
