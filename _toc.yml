format: jb-book
root: book/index
parts:
  - caption: What the compiler decides
    chapters:
      - file: book/compiler
      - file: book/footprint
      - file: book/copy
      - file: book/gemm
  - caption: Inside a tile
    chapters:
      - file: book/layouts
      - file: book/accesses
  - caption: Your own kernels
    chapters:
      - file: book/kernel
      - file: book/playground
      - file: book/carver
      - file: book/tuning
      - file: book/project
  - caption: Ascend
    chapters:
      - file: book/ascend
  - caption: Evidence
    chapters:
      - file: book/evidence
  - caption: Reference
    chapters:
      - file: book/reference/index
        sections:
          - file: book/reference/check
          - file: book/reference/explain
          - file: book/reference/kernel
          - file: book/reference/accesses
          - file: book/reference/passes
          - file: book/reference/why
          - file: book/reference/prune
          - file: book/reference/advise
          - file: book/reference/footprint
          - file: book/reference/copy
          - file: book/reference/gemm
          - file: book/reference/carver
          - file: book/reference/ascend
          - file: book/reference/devices
          - file: book/reference/explorers
      - file: book/reference/errors
      - file: book/reference/speed
      - file: book/reference/glossary
      - file: book/reference/contributing
