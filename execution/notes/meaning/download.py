"""The process that fetches a model and puts it into the worker's form. Nothing else uses the network for one."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import huggingface_hub

from ....planner.errors import PlannerError
from . import convert
from .files import GRAPH, PIECES, TOKENIZER, Manifest, cause_of

# The smallest first, since the worker's memory is limited.
_GRAPHS = [f"{folder}{name}.onnx" for name in ("model_quantized", "model_int8", "model") for folder in ("onnx/", "")]
_WEIGHTS, _CONFIG, _POOLING = "model.safetensors", "config.json", "1_Pooling/config.json"


def main(name: str, draft: str) -> None:
    """Prints a `result` or an `error`. `name` is a name on the hub, or the absolute path of a folder."""
    try:
        _prepare(name, Path(draft))
    except PlannerError as error:
        print(json.dumps({"error": str(error)}))
    except Exception as error:  # The hub's client and the readers of three formats each have their own.
        remedy = (
            "check its files"
            if Path(name).is_absolute()
            else "check the name and the network, or give --model a folder"
        )
        print(json.dumps({"error": f"the model {name} could not be prepared ({cause_of(error)}); {remedy}"}))
    else:
        print(json.dumps({"result": {}}))


def _prepare(name: str, draft: Path) -> None:
    offered, fetch = _files_of(name)
    graph = next((file for file in _GRAPHS if file in offered), None)
    can_convert = {_WEIGHTS, _CONFIG} <= offered and convert.is_supported(json.loads(fetch(_CONFIG).read_bytes()))
    if TOKENIZER not in offered or not (graph or can_convert):
        raise PlannerError(
            f"{name} is no embedding model that can be used; it needs {TOKENIZER}, "
            f"and either model.onnx or a BERT model's {_WEIGHTS} and {_CONFIG}"
        )
    # A ready graph at full precision is four times the size of a converted one.
    if graph and not (can_convert and graph.endswith("model.onnx")):
        shutil.copyfile(fetch(graph), draft / GRAPH)
    else:
        convert.write_graph(fetch(_WEIGHTS), json.loads(fetch(_CONFIG).read_bytes()), draft / GRAPH)
    tokenizer, edges = json.loads(fetch(TOKENIZER).read_bytes()), []
    if tokenizer["model"].get("type") == "Unigram":
        edges = convert.write_pieces(tokenizer, draft / PIECES)
    else:
        shutil.copyfile(fetch(TOKENIZER), draft / TOKENIZER)
    pooling = json.loads(fetch(_POOLING).read_bytes()) if _POOLING in offered else {}
    Manifest(name, "", bool(pooling.get("pooling_mode_cls_token")), edges).save(str(draft))


def _files_of(name: str) -> tuple[set[str], Callable[[str], Path]]:
    """The files that a model has, and a function that gets one. None of them is ever run as code."""
    if Path(name).is_absolute():
        wanted = (*_GRAPHS, _WEIGHTS, _CONFIG, _POOLING, TOKENIZER)
        return {file for file in wanted if Path(name, file).is_file()}, Path(name).joinpath
    return set(huggingface_hub.list_repo_files(name)), lambda file: Path(huggingface_hub.hf_hub_download(name, file))
