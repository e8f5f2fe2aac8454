"""Whether the `semantic` extra is installed. Nothing of it is imported here."""

from ...installed.dependencies import install_command, is_installed

# As in pyproject.toml, which a plugin that was installed from git cannot ask pip for. A test holds them equal.
REQUIREMENTS = (
    "huggingface-hub>=0.30,<3",
    "numpy>=1.26,<3",
    "onnx>=1.17,<2",
    "onnxruntime>=1.20,<2",
    "safetensors>=0.4,<1",
    "sentencepiece>=0.2,<0.3",
    "tokenizers>=0.20,<1",
)


def missing_extra() -> str | None:
    """One line with the command that installs what is missing, or None."""
    missing = [requirement for requirement in REQUIREMENTS if not is_installed(requirement)]
    return f"the `semantic` extra is not installed; run: {install_command(*missing)}" if missing else None
