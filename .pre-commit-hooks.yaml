- id: tilemodel
  name: tilemodel check
  description: Check that TileLang kernels lower and fit, with no GPU and no compiler.
  entry: tilemodel check --allow-unknown
  language: python
  types_or: [python, jupyter]
  require_serial: true
