"""Schemas of frames, without an estimator."""

import numpy as np

from metricframe.preprocessing.columns.raw import RawFrame
from metricframe.preprocessing.columns.schema import Schema
from metricframe.preprocessing.columns.training import TrainingTable


def infer_schema(frame, **options):
    return Schema.infer(RawFrame.from_frame(frame), **options)[0]


def encode_frame(frame, **options):
    return infer_schema(frame, **options).to_matrix(frame)


def fit_encoders(frame, target=None, **options):
    return TrainingTable(*Schema.infer(RawFrame.from_frame(frame)), target, **options)


def make_texts(labels, seed=0):
    """Return one sentence per label, with two words of that topic among five random ones."""
    generator = np.random.default_rng(seed)
    topics = [
        ["invoice", "refund", "payment"],
        ["parcel", "courier", "late"],
        ["login", "pin", "app"],
    ]
    fillers = ["".join(generator.choice(list("abcdefghij"), 5)) for _ in range(60)]
    words = ([*generator.choice(topics[y], 2), *generator.choice(fillers, 5)] for y in labels)
    return [" ".join(["the", *generator.permutation(each)]) for each in words]
