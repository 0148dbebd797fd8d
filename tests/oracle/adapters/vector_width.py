from tests.oracle.adapters.copy import predict

__all__ = ["predict"]
