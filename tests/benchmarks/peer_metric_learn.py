"""Time one class of metric-learn, in its own environment: peer_metric_learn.py IN OUT

IN is a pickle of the class's name, its settings and the arguments of `fit`, all as plain lists.
OUT gets JSON with the processor `seconds` and the `factor`, or else the `error` that it raised.
"""

import json
import pickle
import sys
import time
import warnings
from pathlib import Path

import metric_learn
import numpy as np

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, settings, arguments = pickle.loads(Path(sys.argv[1]).read_bytes())
    basis = settings.pop("basis", None)
    model, arguments = getattr(metric_learn, name)(**settings), list(map(np.array, arguments))
    if basis is not None:  # The release fails on an array as SCML's basis, so it is put in by hand.
        model._initialize_basis = lambda *_: (np.array(basis), len(basis))
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    began = time.process_time()
    try:
        factor = model.fit(*arguments).components_
        if np.iscomplexobj(factor) or not np.isfinite(factor).all():
            raise ValueError("the factor is not real and finite")
        answer = {"seconds": time.process_time() - began, "factor": factor.tolist()}
    except (RuntimeError, ValueError) as error:
        answer = {"error": str(error)}
    Path(sys.argv[2]).write_text(json.dumps(answer))
