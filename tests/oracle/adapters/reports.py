from tests.oracle.adapters.kernels import predict

__all__ = ["predict"]
