"""An interpreter for the Python around and inside a kernel.

The syntax tree is turned into closures, once for each function that is reached. Nothing is handed to `exec`, `eval` or
`import`, and the user's code gets no attribute of a real object but those in `attributes`, so it can reach no file,
process or network.
"""
