from tests.oracle.adapters.composed import predict

__all__ = ["predict"]
