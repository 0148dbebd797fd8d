import os

# A crash in the model fails a test or the oracle, where a user would get a finding.
os.environ["TILEMODEL_RAISE_FAULTS"] = "1"
