"""Where a model's files are, and the one place that fetches them."""

import os
import re
from typing import NamedTuple

from afterword.errors import AfterwordError
from afterword.machine import files
from afterword.machine.paths import in_data, make_data_directory

NO_MODEL = "none"
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class ModelFiles(NamedTuple):
    weights: str
    tokenizer: str


def folder_of(model: str) -> str:
    if _is_hub_name(model):
        return in_data("models", model.replace("/", "--"))
    return os.path.expanduser(model)


def find(model: str) -> ModelFiles | None:
    folder = folder_of(model)
    tokenizer = os.path.join(folder, "tokenizer.json")
    if model != NO_MODEL and os.path.isfile(tokenizer):
        for name in _WEIGHTS:
            if os.path.isfile(weights := os.path.join(folder, name)):
                return ModelFiles(weights, tokenizer)
    return None


def fetch(model: str) -> None:
    """Download with a progress bar on stderr. The tokenizer comes last and marks it complete."""
    if not _is_hub_name(model):
        raise AfterwordError(f"{model} needs a tokenizer.json and one of {', '.join(_WEIGHTS)}")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def copy(name: str) -> bool:
        try:
            cached = hf_hub_download(model, name)
        except RemoteEntryNotFoundError:
            return False
        except Exception as error:  # the hub's client raises those of its own HTTP library too
            cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            raise AfterwordError(
                f"could not download {model} ({cause}); `afterword doctor --fix` tries again"
            ) from error
        with open(cached, "rb") as source:
            files.replace(os.path.join(folder_of(model), name), source.read())
        return True

    make_data_directory()
    if not (any(map(copy, _WEIGHTS)) and copy("tokenizer.json")):
        raise AfterwordError(f"{model} has no ONNX export with a tokenizer.json; choose another")


def _is_hub_name(model: str) -> bool:
    return re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model) is not None
