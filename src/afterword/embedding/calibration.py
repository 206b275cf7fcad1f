"""Putting any model's cosines on the default model's scale, so that one threshold suits all.

Some models call two unrelated sentences 0.1 alike, and others 0.8. The sentences here shape the
vectors that such a model stores, so changing them means reindexing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]

_PAIRS = (
    ("the nightly job runs out of memory", "The batch process is killed when its heap fills up"),
    ("how do I reset a forgotten password?", "Account recovery sends a sign-in link by email"),
    ("the page loads slowly on phones", "Large images hurt mobile rendering performance"),
    ("sort a list of records by date", "def order(rows): return sorted(rows, key=timestamp)"),
    ("the TLS certificate has expired", "HTTPS connections fail until the cert is renewed"),
    ("who approves pull requests here?", "Every change needs a code review from a maintainer"),
    ("restore last night's database backup", "Dumps are taken daily and loaded with pg_restore"),
    ("two threads deadlock on shutdown", "Take the locks in one order, or the workers hang"),
    ("when is the team meeting?", "Stand-up is on Monday mornings at ten"),
    ("the compiler cannot find a header", "Add the include directory to the build flags"),
    ("translate the interface into Spanish", "Localised strings are kept in one file per language"),
    ("the disk is full of old logs", "Log files are rotated weekly to save storage space"),
    ("what did she cook for dinner?", "Yesterday evening I made a mushroom risotto"),
    ("undo a commit that was pushed", "Use git revert, and never rewrite shared history"),
    ("the model overfits the training data", "Dropout and early stopping cut validation loss"),
    ("parse the command line arguments", "Options and flags are declared with argparse"),
)
_TRANSLATIONS = ("夜间任务内存不足", "как сбросить забытый пароль?", "携帯でページの読み込みが遅い")
_UNRELATED, _RELATED = 0.037, 0.406  # the default model's mean cosines on the pairs
_LOPSIDED = 0.3


class Calibration(NamedTuple):
    centre: Vector | None = None  # what all of the model's vectors have in common
    scale: float = 1.0
    shift: float = 0.0
    is_multilingual: bool = False

    def scaled(self, cosines: Vector) -> Vector:
        return cosines * np.float32(self.scale) + np.float32(self.shift)

    def centred(self, vector: Vector) -> Vector:
        return vector if self.centre is None else unit(vector - self.centre)


def measure(embed: Callable[[str], Vector]) -> Calibration:
    asked, told = (np.array([embed(text) for text in side]) for side in zip(*_PAIRS, strict=True))
    foreign = np.array([embed(text) for text in _TRANSLATIONS])
    found = Calibration()
    if _means(asked, told)[0] > _LOPSIDED:  # which would also leave its sign bits nearly constant
        found = Calibration(np.concatenate([asked, told]).mean(axis=0))
    asked, told, foreign = map(found.centred, (asked, told, foreign))
    unrelated, related = _means(asked, told)
    scale = (_RELATED - _UNRELATED) / max(related - unrelated, 0.05)
    by_chance, translated = _means(foreign, asked)
    return found._replace(
        scale=scale,
        shift=_UNRELATED - scale * unrelated,
        is_multilingual=translated - by_chance > 0.75 * (related - unrelated),
    )


def unit(vectors: Vector) -> Vector:
    scaled: Vector = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


def _means(first: Vector, second: Vector) -> tuple[float, float]:
    """The mean cosine of the texts that are not a pair, and of those that are."""
    cosines = first @ second.T
    paired = np.eye(*cosines.shape) > 0
    return float(cosines[~paired].mean()), float(cosines[paired].mean())
