"""`lower_gemm` and its surveys: arguments in; records, wording and fixes out."""
