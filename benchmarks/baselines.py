"""The two plain designs that recall is shown beside. Each gives a `search(scope, text, n)`."""

import re
import sqlite3
from collections import defaultdict
from contextlib import closing

import numpy as np


def bm25(corpus):
    """SQLite's FTS5 as it comes, with an index for each scope."""
    indexes = defaultdict(lambda: sqlite3.connect(":memory:"))
    for one in corpus:
        db = indexes[one["scope"]]
        db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(id UNINDEXED, title, body)")
        db.execute("INSERT INTO words VALUES (:id, :title, :body)", one)

    def search(scope, text, n):
        words = " OR ".join(f'"{word}"' for word in set(re.findall(r"\w+", text.lower())))
        sql = "SELECT id FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?"
        return [id for (id,) in indexes[scope].execute(sql, (words, n))]

    return search


def cosine(home):
    """The exact nearest of the vectors in that home's store."""
    encoder, stored = home.encoder(), defaultdict(list)
    with closing(sqlite3.connect(home.data / "memories.db")) as db:
        for scope, id, vector in db.execute(
            "SELECT projects.name, m.name, vector FROM passages JOIN memories m ON m.seq = memory"
            " JOIN projects ON projects.id = m.project"
        ):
            stored[scope].append((id, np.frombuffer(vector, "<f2")))
    matrices = {scope: np.float32([one[1] for one in rows]) for scope, rows in stored.items()}

    def search(scope, text, n):
        order = np.argsort(-matrices[scope] @ np.float32(np.frombuffer(encoder.query(text), "<f2")))
        return list(dict.fromkeys(stored[scope][at][0] for at in order[: 4 * n]))[:n]

    return search
