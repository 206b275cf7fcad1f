"""An ONNX sentence encoder."""

from collections.abc import Sequence

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from afterword.embedding.download import ModelFiles
from afterword.errors import AfterwordError

PASSAGE_TOKENS = 192
QUERY_TOKENS = 128


class Encoder:
    """Safe to call from several threads, each of which then uses one core."""

    def __init__(self, name: str, files: ModelFiles) -> None:
        self.name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        onnxruntime.disable_telemetry_events()
        try:
            self._tokenizer = Tokenizer.from_file(files.tokenizer)
            self._session = onnxruntime.InferenceSession(
                files.weights, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # neither library has an exception type of its own for this
            raise AfterwordError(
                f"cannot load the model {name} ({error}); run `afterword doctor --fix`"
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._inputs = {one.name for one in self._session.get_inputs()}

    def passage(self, title: str, text: str) -> bytes:
        return self._encode(f"{title}\n{text}", PASSAGE_TOKENS)

    def query(self, text: str) -> bytes:
        return self._encode(text, QUERY_TOKENS)

    def similarities(self, query: bytes, vectors: Sequence[bytes]) -> list[float]:
        if not vectors:
            return []
        matrix = np.frombuffer(b"".join(vectors), "<f2").reshape(len(vectors), -1)
        found: list[float] = np.einsum(
            "ij,j->i", matrix.astype(np.float32), np.frombuffer(query, "<f2").astype(np.float32)
        ).tolist()
        return found

    def _encode(self, text: str, limit: int) -> bytes:
        # One text a run: a quantized model's output depends on what else is in the batch.
        ids = self._tokenizer.encode(text[: limit * 8]).ids
        tokens = np.array([ids if len(ids) <= limit else [*ids[: limit - 1], ids[-1]]], np.int64)
        feed = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        vector = states.mean(axis=0) if states.ndim == 2 else states
        encoded: bytes = (vector / (np.linalg.norm(vector) or 1)).astype("<f2").tobytes()
        return encoded
