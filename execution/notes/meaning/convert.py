"""Turns a BERT model's weights into an 8-bit ONNX graph, and a Unigram tokenizer into SentencePiece's form."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open
from sentencepiece import sentencepiece_model_pb2

_TABLE = "tokens.bin"
_RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
_ROWS_AT_ONCE = 10_000
# With all eight bits, the products overflow on processors that have AVX2 and no VNNI.
_WEIGHT_RANGE = 63


def is_supported(config: Mapping[str, Any]) -> bool:
    positions = config.get("position_embedding_type", "absolute")
    return (config.get("model_type"), config.get("hidden_act"), positions) == ("bert", "gelu", "absolute")


def write_graph(weights: Path, config: Mapping[str, Any], target: Path) -> None:
    """Writes a BERT model as ONNX. It takes one text at a time, so it needs no padding and no mask."""
    with safe_open(weights, "numpy") as tensors:
        graph = _Bert(tensors, config)
        state = graph.embeddings(target.with_name(_TABLE))
        for layer in range(config["num_hidden_layers"]):
            state = graph.layer(state, f"encoder.layer.{layer}")
    takes = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
    gives = helper.make_tensor_value_info(state, TensorProto.FLOAT, [1, "tokens", config["hidden_size"]])
    whole = helper.make_graph(graph.nodes, "bert", [takes], [gives], graph.constants)
    operators = [helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME, 1)]
    target.write_bytes(helper.make_model(whole, opset_imports=operators, ir_version=9).SerializeToString())


def write_pieces(tokenizer: Mapping[str, Any], target: Path) -> list[int]:
    """Writes a tokenizer for SentencePiece, which needs a fifth of the memory, and returns the tokens around a text."""
    model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    kinds, special = model.SentencePiece, {token["id"] for token in tokenizer["added_tokens"]}
    for number, (piece, score) in enumerate(tokenizer["model"]["vocab"]):
        kind = kinds.CONTROL if number in special else kinds.NORMAL
        model.pieces.add(
            piece=piece, score=score, type=kinds.UNKNOWN if number == tokenizer["model"]["unk_id"] else kind
        )
    normalizer = tokenizer["normalizer"] or {}
    for stage in normalizer.get("normalizers", [normalizer]):
        if stage.get("type") == "Precompiled":
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(stage["precompiled_charsmap"])
    target.write_bytes(model.SerializeToString())
    around = tokenizer["post_processor"]
    first, _text, last = around["single"]
    return [around["special_tokens"][edge["SpecialToken"]["id"]]["ids"][0] for edge in (first, last)]


def _rounded(rows: NDArray[Any], most: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers up to `most`, and each row's scale."""
    scales = np.maximum(np.abs(rows).max(axis=1).astype(np.float32), 1e-12) / most
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


class _Bert:
    """Builds the graph. Each method adds nodes, and returns the name of their result."""

    def __init__(self, tensors: Any, config: Mapping[str, Any]) -> None:
        self._tensors, self._config = tensors, config
        self._prefix = "bert." * any(name.startswith("bert.") for name in tensors.keys())  # noqa: SIM118
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def embeddings(self, table_file: Path) -> str:
        table, scales = self._token_table(table_file)
        rows = self._node("Cast", self._node("Gather", table, "input_ids"), to=TensorProto.FLOAT)
        tokens = self._node("Mul", rows, self._node("Gather", scales, "input_ids"))
        first_segment = self._weight("embeddings.token_type_embeddings.weight")[0]
        positions = self._constant(self._weight("embeddings.position_embeddings.weight") + first_segment)
        used = self._node("Slice", positions, self._constant([0]), self._node("Shape", "input_ids", start=1))
        return self._normalised(tokens, used, "embeddings.LayerNorm")

    def layer(self, state: str, name: str) -> str:
        parts = [self._dense(state, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        mixed = self._node("MultiHeadAttention", *parts, domain=_RUNTIME, num_heads=self._config["num_attention_heads"])
        attended = self._dense(mixed, f"{name}.attention.output.dense")
        state = self._normalised(state, attended, f"{name}.attention.output.LayerNorm")
        widened = self._node("Gelu", self._dense(state, f"{name}.intermediate.dense"))
        return self._normalised(state, self._dense(widened, f"{name}.output.dense"), f"{name}.output.LayerNorm")

    def _token_table(self, file: Path) -> tuple[str, str]:
        """Writes the tokens' vectors to a file that the runtime maps, so that only the rows in use take memory."""
        source, scales = self._tensors.get_slice(f"{self._prefix}embeddings.word_embeddings.weight"), []
        count, width = source.get_shape()
        with file.open("wb") as written:
            for start in range(0, count, _ROWS_AT_ONCE):
                rows, row_scales = _rounded(source[start : min(start + _ROWS_AT_ONCE, count)], 127)
                written.write(rows.tobytes())
                scales.append(row_scales)
        table = TensorProto(name="tokens", data_type=TensorProto.INT8, dims=[count, width])
        table.data_location = TensorProto.EXTERNAL
        table.external_data.add(key="location", value=file.name)
        self.constants.append(table)
        return table.name, self._constant(np.concatenate(scales)[:, None])

    def _dense(self, state: str, name: str) -> str:
        weights, scales = _rounded(self._weight(f"{name}.weight"), _WEIGHT_RANGE)
        constants = weights.T, scales, np.zeros(len(scales), np.int8), self._weight(f"{name}.bias")
        return self._node("DynamicQuantizeMatMul", state, *map(self._constant, constants), domain=_RUNTIME)

    def _normalised(self, one: str, other: str, name: str) -> str:
        gain, bias = (self._constant(self._weight(f"{name}.{part}")) for part in ("weight", "bias"))
        total = self._node("Add", one, other)
        return self._node("LayerNormalization", total, gain, bias, epsilon=self._config["layer_norm_eps"])

    def _weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._tensors.get_tensor(self._prefix + name), np.float32)

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), name := f"c{len(self.constants)}"))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name := f"n{len(self.nodes)}"], **attributes))
        return name
