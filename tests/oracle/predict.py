"""`python -m tests.oracle.predict KIND`: one corpus input per line in, the model's answer per line out."""

import json
import sys
from importlib import import_module


def predictor(kind):
    return import_module(f"tests.oracle.adapters.{kind}").predict


if __name__ == "__main__":
    predict = predictor(sys.argv[1])
    for line in sys.stdin:
        if line.strip():
            print(json.dumps(predict(json.loads(line))))
