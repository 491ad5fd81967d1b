"""TF-IDF of word and character n-grams, kept as a product of two sparse matrices.

Character n-grams stay within a whitespace-separated token, so they are counted once per distinct
token. That factorization makes tokenizing and every product several times faster.
"""

import re
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import block_diag, csr_array, diags_array, eye_array, hstack

from metricframe.geometry import chunks
from metricframe.kernel import Matrix, Vector
from metricframe.preprocessing.serialization import State, read_array

CJK = r"\u3040-\u30ff\u3400-\u9fff"
WORD = rf"[{CJK}]|[^\s!-/:-@\[-`{{-~\u2000-\u206f\u3000-\u303f{CJK}]+"
"""A run without whitespace or punctuation, or one character of a script that has no spaces."""
HASH_SIZE = 1 << 30
MAX_FEATURES = 1 << 15
"""The most frequent n-grams of each family. This bounds the model's size."""
SHARED_WORD_COUNT = 5
BLOCK_ROWS = 2048


class Counts(NamedTuple):
    """A sparse count matrix, and the hash of the term in each of its columns."""

    matrix: Any
    hashes: NDArray[np.int64]

    @classmethod
    def from_hashed(cls, matrix: Any, hashes: NDArray[np.int64] | None = None) -> Self:
        """Drop the empty columns. Without `hashes`, a column's index is its hash."""
        used, indices = np.unique(matrix.indices, return_inverse=True)
        shape = matrix.shape[0], len(used)
        compact = csr_array((matrix.data, indices, matrix.indptr), shape, np.float32)
        return cls(compact, used.astype(np.int64) if hashes is None else hashes[used])


@dataclass(frozen=True, eq=False)
class TermCounts:
    """The tokenized strings of one column. It holds no statistic of the rows."""

    string_hashes: NDArray[np.uint64]
    words: Counts
    """Row by word unigram or bigram, with sublinear term frequencies."""
    tokens: Any
    """Row by distinct token, likewise."""
    ngrams: Counts
    """Distinct token by character n-gram."""

    @classmethod
    def from_strings(cls, values: pl.Series) -> Self:
        """Tokenize a column. A missing value has no terms."""
        from sklearn.feature_extraction.text import HashingVectorizer

        def count_terms(strings: list[str], **options: Any) -> Counts:
            hasher = HashingVectorizer(
                n_features=HASH_SIZE, lowercase=False, norm=None, alternate_sign=False, **options
            )
            return Counts.from_hashed(hasher.transform([*strings, ""])[:-1])

        strings = normalize_text(values)
        distinct = strings.unique().sort()
        rows = strings.rank("dense").to_numpy().astype(np.intp) - 1
        texts = distinct.to_list()
        digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
        words = count_terms(texts, token_pattern=WORD, ngram_range=(1, 2))
        token_lists = distinct.str.extract_all(r"\S+")
        flat = token_lists.explode().drop_nulls()
        indptr = np.r_[0, token_lists.list.len().to_numpy().cumsum()].astype(np.int64)
        indices = flat.rank("dense").to_numpy().astype(np.int64) - 1
        vocabulary = flat.unique().sort().to_list()
        shape = len(texts), len(vocabulary)
        tokens = csr_array((np.ones(len(flat), np.float32), indices, indptr), shape)
        tokens.sum_duplicates()
        for matrix in words.matrix, tokens:
            matrix.data = 1 + np.log(matrix.data)
        ngrams = count_terms(vocabulary, analyzer="char_wb", ngram_range=(2, 4))
        hashes = np.frombuffer(digests, "<u8").astype(np.uint64)
        return cls(hashes[rows], words._replace(matrix=words.matrix[rows]), tokens[rows], ngrams)

    def __getitem__(self, rows: Any) -> TermCounts:
        tokens = Counts.from_hashed(self.tokens[rows])
        return TermCounts(
            self.string_hashes[rows],
            Counts.from_hashed(self.words.matrix[rows], self.words.hashes),
            tokens.matrix,
            Counts.from_hashed(self.ngrams.matrix[tokens.hashes], self.ngrams.hashes),
        )

    @property
    def strings(self) -> Counts:
        """The one-hot encoding of the whole strings."""
        hashes, indices = np.unique(self.string_hashes.view(np.int64), return_inverse=True)
        return Counts(eye_array(len(hashes), dtype=np.float32, format="csr")[indices], hashes)


@dataclass(frozen=True, eq=False)
class SparseProduct:
    """The matrix `left @ right`, which is never formed."""

    left: Any
    right: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.right.shape[1]

    @property
    def T(self) -> SparseProduct:
        return SparseProduct(self.right.T, self.left.T)

    def __getitem__(self, rows: Any) -> SparseProduct:
        return SparseProduct(self.left[rows], self.right)

    def __matmul__(self, matrix: Matrix) -> Matrix:
        product: Matrix = self.left @ (self.right @ matrix)
        return product

    def to_sparse(self) -> Any:
        """Form the product, as a CSR array."""
        return csr_array(self.left @ self.right)


class Vocabulary(NamedTuple):
    """The sorted hashes of one family's terms, and their inverse document frequencies."""

    hashes: NDArray[np.int64]
    idf: Vector
    """It has one more entry than `hashes`, for the terms outside the vocabulary."""

    @classmethod
    def fit(
        cls, hashes: NDArray[np.int64], counts: Vector, row_count: int, min_count: int, size: int
    ) -> Self:
        """Keep up to `size` terms that occur in at least `min_count` rows."""
        kept = np.sort(np.argsort(-counts, kind="stable")[: min(size, np.sum(counts >= min_count))])
        idf = 1 + np.log((1 + row_count) / (1 + np.r_[counts[kept], 1].clip(0, row_count)))
        return cls(hashes[kept], idf.astype(np.float32))

    def align(self, hashes: NDArray[np.int64]) -> tuple[Vector, Any]:
        """Return these terms' IDF, and the 0/1 matrix that maps them to the vocabulary."""
        indices = np.searchsorted(self.hashes, hashes)
        is_known = np.r_[self.hashes, 0][indices] == hashes
        is_known &= indices < len(self.hashes)
        ones = np.ones(is_known.sum(), np.float32)
        shape = len(hashes), len(self.hashes)
        selection = csr_array((ones, indices[is_known], np.r_[0, is_known.cumsum()]), shape)
        return self.idf[np.where(is_known, indices, -1)], selection


@dataclass(frozen=True, eq=False)
class Vectorizer:
    """Maps strings to unit vectors: word n-grams, character n-grams and the exact string."""

    words: Vocabulary
    ngrams: Vocabulary
    strings: Vocabulary
    exact_weight: float
    """The fraction of the squared norm that goes to the exact string."""

    @classmethod
    def fit(
        cls,
        terms: TermCounts,
        exact_weight: float = 0.0,
        min_count: int = 2,
        max_features: int = MAX_FEATURES,
    ) -> Self:
        """Select the terms and compute their IDF.

        A character n-gram's document frequency is the sum over the tokens that contain it.
        """
        row_count = len(terms.string_hashes)
        limits = row_count, min_count, max_features if exact_weight < 1 else 0
        ngram_counts = terms.ngrams.matrix.sign().T @ _count_rows(terms.tokens)
        strings = terms.strings
        string_limits = row_count, 1, row_count if exact_weight else 0
        return cls(
            Vocabulary.fit(terms.words.hashes, _count_rows(terms.words.matrix), *limits),
            Vocabulary.fit(terms.ngrams.hashes, ngram_counts, *limits),
            Vocabulary.fit(strings.hashes, _count_rows(strings.matrix), *string_limits),
            exact_weight,
        )

    @property
    def width(self) -> int:
        return sum(len(family.hashes) for family in (self.words, self.ngrams, self.strings))

    def transform(self, terms: TermCounts) -> SparseProduct:
        """Return the features. Terms outside the vocabulary count only toward a row's norm."""
        gain = np.float32(np.sqrt((1 - self.exact_weight) / 2))
        idf, selection = self.words.align(terms.words.hashes)
        words = terms.words.matrix @ diags_array(idf)
        words = _divide_rows(words, _compute_norms(words) / gain.clip(1e-12)) @ selection

        idf, selection = self.ngrams.align(terms.ngrams.hashes)
        ngrams = terms.ngrams.matrix @ diags_array(idf)
        norms = np.empty(terms.tokens.shape[0], np.float32)
        for rows in chunks(len(norms), BLOCK_ROWS):
            norms[rows] = _compute_norms(terms.tokens[rows] @ ngrams)
        tokens = _divide_rows(terms.tokens, norms / gain.clip(1e-12))

        strings = terms.strings
        exact = strings.matrix @ self.strings.align(strings.hashes)[1]
        exact *= np.float32(np.sqrt(self.exact_weight))
        word_identity, string_identity = (
            eye_array(part.shape[1], dtype=np.float32) for part in (words, exact)
        )
        right = block_diag([word_identity, ngrams @ selection, string_identity], "csr")
        return SparseProduct(hstack([words, tokens, exact], "csr"), right)

    def find_shared_words(self, first: pl.Series, second: pl.Series) -> list[list[str]]:
        """For each pair of strings, return a few words that both contain, the rarest first."""
        word_lists = (map(re.compile(WORD).findall, normalize_text(s)) for s in (first, second))
        shared = [set(a) & set(b) for a, b in zip(*word_lists, strict=True)]
        distinct = pl.Series(list(set().union(*shared)), dtype=pl.String)
        counts = TermCounts.from_strings(distinct).words
        idf = dict(zip(distinct, counts.matrix @ self.words.align(counts.hashes)[0], strict=True))
        return [sorted(words, key=lambda w: (-idf[w], w))[:SHARED_WORD_COUNT] for words in shared]

    def to_dict(self) -> dict[str, Any]:
        families = {key: getattr(self, key)._asdict() for key in ("words", "ngrams", "strings")}
        return families | {"exact_weight": self.exact_weight}

    @classmethod
    def from_dict(cls, state: State) -> Self:
        def read_vocabulary(family: State) -> Vocabulary:
            hashes = read_array(family, "hashes", int, None)
            return Vocabulary(hashes, read_array(family, "idf", float, len(hashes) + 1))

        words, ngrams, strings = (read_vocabulary(state[k]) for k in ("words", "ngrams", "strings"))
        return cls(words, ngrams, strings, float(state["exact_weight"]))


def normalize_text(values: pl.Series) -> pl.Series:
    """Apply NFKC, lowercase, collapse whitespace, and replace null with the empty string."""
    strings = values.cast(pl.String).fill_null("").str.normalize("NFKC").str.to_lowercase()
    return strings.str.replace_all(r"\s+", " ").str.strip_chars()


def _count_rows(matrix: Any) -> Vector:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]).astype(float)


def _compute_norms(matrix: Any) -> Vector:
    squares = csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    return np.sqrt(squares @ np.ones(matrix.shape[1], np.float32))


def _divide_rows(matrix: Any, divisors: Vector) -> Any:
    return diags_array(1 / np.where(divisors > 0, divisors, 1)) @ matrix
